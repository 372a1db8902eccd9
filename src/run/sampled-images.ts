// The metadata that `top` names samples by. Unlike a count it can do without any, so what is missing is only a note.

import { InlinetraceError } from '../base/error';
import { fileOfImage } from '../catalog/program/images';
import { loadedModules, runningKernel } from '../host/kernel';
import type { Pattern } from '../select/pattern';
import type { ImageSet } from '../sites/image-set';
import type { ImageMetadata, Note } from '../sites/model';
import { qualifierMatcher } from '../sites/names';
import { type ChoiceContext, openImages, openProgramImages } from './choose';
import type { RunRequest, SourceRequest } from './request';

export interface SampledImages {
  readonly kernel: ImageSet | null;
  readonly programs: readonly ImageMetadata[];
  /** Both together. */
  readonly images: ImageSet;
}

/** The first of the ways that works, or the error of the last. */
async function firstOf<Result>(ways: readonly (() => Promise<Result>)[]): Promise<Result | InlinetraceError> {
  try {
    return await ways[0]();
  } catch (error) {
    if (!(error instanceof InlinetraceError)) throw error;
    return ways.length > 1 ? firstOf(ways.slice(1)) : error;
  }
}

async function openKernel(source: SourceRequest, context: ChoiceContext): Promise<ImageSet> {
  const images = await openImages(source, context);
  const [main] = images.searched('').map(({ info }) => info);
  const { buildId, release } = runningKernel();
  if (main?.kind === 'program')
    throw new InlinetraceError('not-found', `${source.btf} holds only a program's metadata.`);
  if (main?.kind !== 'kernel' || main.buildId === null || buildId === null || main.buildId === buildId) return images;
  throw new InlinetraceError(
    'mismatch',
    `The metadata is for the build ${main.buildId}, and the running kernel is ${buildId}. Run btfgen on the vmlinux of ${release}.`,
  );
}

export async function openSampledImages(
  request: RunRequest,
  patterns: readonly Pattern[],
  onProgress: ChoiceContext['onProgress'],
): Promise<SampledImages> {
  const { btf, allowHttp, binary, command } = request;
  const pid = request.pid ?? request.tid;
  const hasTask = pid !== undefined || command !== undefined;
  const context = { live: true, command, onProgress };
  const notes: Note[] = [];
  const programs: ImageMetadata[] = [];
  let isFolderUsed = false;

  /** From `--btf` if that has it, and else from the file's own debug info. */
  const addProgram = async (file?: string, qualifier?: string): Promise<InlinetraceError | null> => {
    const open = (folder: string | undefined) => async () => {
      const images = await openProgramImages({ btf: folder, allowHttp, pid, binary: file }, qualifier, context);
      isFolderUsed ||= folder !== undefined;
      return images;
    };
    const opened = await firstOf([...new Set([btf, undefined])].map(open));
    if (opened instanceof InlinetraceError) return opened;
    const accessOf = (image: ImageMetadata): string | undefined => fileOfImage(image)?.access;
    programs.push(
      ...opened.searched().filter((image) => !programs.some((known) => accessOf(known) === accessOf(image))),
    );
    notes.push(...opened.notes());
    return null;
  };
  const failure = binary === undefined ? null : await addProgram(binary);
  if (failure !== null) throw failure;
  // With -x, the process is often only a wrapper, or the caller of that library.
  const lack = hasTask ? await addProgram() : null;
  if (lack !== null && binary === undefined)
    notes.push({ code: 'symbols-only', text: `The program is shown by symbol. ${lack.message}` });

  // The kernel's debug package takes long to read, and who names a program has not asked for that.
  const kernelContext = { ...context, readyOnly: binary !== undefined };
  const sources = [{ btf, allowHttp, kernel: request.kernel }, ...(isFolderUsed ? [{ allowHttp }] : [])];
  const opened = await firstOf(sources.map((source) => () => openKernel(source, kernelContext)));
  const kernel = opened instanceof InlinetraceError ? null : opened;
  if (opened instanceof InlinetraceError) {
    if ((btf !== undefined && !isFolderUsed) || request.kernel !== undefined) throw opened;
    notes.push({ code: 'symbols-only', text: `The kernel is shown by symbol. ${opened.message}` });
  }

  const modules = ['vmlinux', ...loadedModules()];
  for (const qualifier of new Set(patterns.flatMap((pattern) => pattern.qualifier ?? []))) {
    const problem = modules.some(qualifierMatcher(qualifier)) ? null : await addProgram(binary, qualifier);
    if (problem !== null) notes.push({ code: 'symbols-only', text: problem.message });
  }

  const images: ImageSet = {
    searched: (name) => [...(kernel?.searched(name) ?? []), ...programs],
    named: () => [],
    dormant: () => [],
    uncovered: () => kernel?.uncovered() ?? [],
    notes: () => [...(kernel?.notes() ?? []), ...notes],
  };
  return { kernel, programs, images };
}
