// The metadata that `top` and -U name frames by. Unlike a count they can do without any, so what is missing is only a note.

import { InlinetraceError } from '../base/error';
import { fileOfImage } from '../catalog/program/images';
import { loadedModules, runningKernel } from '../host/kernel';
import type { Pattern } from '../select/pattern';
import type { Selection } from '../select/selection';
import type { ImageSet } from '../sites/image-set';
import type { ImageMetadata, Note } from '../sites/model';
import { qualifierMatcher } from '../sites/names';
import { imagesOf } from '../trace/choose-target';
import type { UserStackSettings } from '../trace/observe/user-stacks';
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

/** The programs and libraries whose frames get source names. */
class Programs {
  readonly images: ImageMetadata[] = [];
  readonly notes: Note[] = [];
  isFolderUsed = false;

  constructor(
    private readonly request: RunRequest,
    private readonly context: ChoiceContext,
  ) {}

  include(images: readonly ImageMetadata[]): void {
    const accessOf = (image: ImageMetadata): string | undefined => fileOfImage(image)?.access;
    this.images.push(...images.filter((image) => !this.images.some((known) => accessOf(known) === accessOf(image))));
  }

  /** From `--btf` if that has it, and else from the file's own debug info. Gives the reason if neither has. */
  async add(binary?: string, qualifier?: string): Promise<InlinetraceError | null> {
    const { btf, allowHttp, pid, tid } = this.request;
    const open = (folder: string | undefined) => async () => {
      const images = await openProgramImages(
        { btf: folder, allowHttp, pid: pid ?? tid, binary },
        qualifier,
        this.context,
      );
      this.isFolderUsed ||= folder !== undefined;
      return images;
    };
    const opened = await firstOf([...new Set([btf, undefined])].map(open));
    if (opened instanceof InlinetraceError) return opened;
    this.include(opened.searched());
    this.notes.push(...opened.notes());
    return null;
  }

  /** That of the process or the command. */
  async addOwn(): Promise<void> {
    const { binary, pid, tid, command } = this.request;
    const lack = (pid ?? tid ?? command) === undefined ? null : await this.add();
    // With -x, the process is often only a wrapper, or the caller of that library.
    if (lack === null || binary !== undefined) return;
    this.notes.push({ code: 'symbols-only', text: `The program is shown by symbol. ${lack.message}` });
  }
}

export async function userStackSettings(
  request: RunRequest,
  selection: Selection,
  onProgress: ChoiceContext['onProgress'],
): Promise<UserStackSettings> {
  const programs = new Programs(request, { live: true, command: request.command, onProgress });
  programs.include(imagesOf(selection).filter(({ info }) => info.kind === 'program'));
  await programs.addOwn();
  return { programs: programs.images, notes: programs.notes, task: request.pid ?? request.tid };
}

export async function openSampledImages(
  request: RunRequest,
  patterns: readonly Pattern[],
  onProgress: ChoiceContext['onProgress'],
): Promise<SampledImages> {
  const { btf, allowHttp, binary, command } = request;
  const context = { live: true, command, onProgress };
  const found = new Programs(request, context);
  const failure = binary === undefined ? null : await found.add(binary);
  if (failure !== null) throw failure;
  await found.addOwn();
  const { images: programs, notes, isFolderUsed } = found;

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
    const problem = modules.some(qualifierMatcher(qualifier)) ? null : await found.add(binary, qualifier);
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
