// `locate` for the command and the library: places given one by one, or found in a text. It needs no root.

import { stripVTControlCharacters } from 'node:util';
import { InlinetraceError } from '../base/error';
import { plural, someOf } from '../base/text';
import { locationLines } from '../report/locate-text';
import { type LocatedQuery, locateIn, unlocated } from '../select/locate/locate';
import { FrameFinder, type PrintedFrame, parseWheres, releaseIn, type Where } from '../select/locate/where';
import { requireCompanion } from '../sites/companion';
import type { ImageSet } from '../sites/image-set';
import type { ImageMetadata, Note } from '../sites/model';
import { sourceNameOf } from '../sites/names';
import { RANGES } from '../sites/ranges-file/reader';
import { type ChoiceContext, openImages } from './choose';
import type { SourceRequest } from './request';

const ANNOTATION_INDENT = 4;
const MAX_INDENT = 60;

export class Locator {
  private plain: Promise<ImageSet> | undefined;
  private first: Promise<ImageMetadata | null> | undefined;
  private readonly modules = new Map<string, Promise<readonly ImageMetadata[]>>();

  constructor(
    private readonly source: SourceRequest,
    private readonly context: ChoiceContext = {},
  ) {}

  private images(): Promise<ImageSet> {
    this.plain ??= openImages({ ...this.source, patterns: ['*'] }, this.context);
    return this.plain;
  }

  /** The kernel or the program; null where there are only modules. */
  main(): Promise<ImageMetadata | null> {
    // No function has that name, so no module is opened.
    this.first ??= this.images().then(
      (images) => images.searched('').find(({ info }) => info.kind !== 'module') ?? null,
    );
    return this.first;
  }

  /** Rejects if the kernel's or the program's own metadata is of no use. All else is the place's `problem`. */
  async locate(where: Where): Promise<LocatedQuery> {
    const { module, symbol } = where;
    if (module === 'vmlinux') return locateIn(where, await this.named(module), module);
    const main = module === null ? await this.main() : null;
    if (main !== null) {
      const inMain = locateIn(where, [main], main.info.name);
      if (inMain.problem?.code !== 'no-symbol' || main.info.kind === 'program') return inMain;
    }
    try {
      if (module !== null) return locateIn(where, await this.named(module), module);
      return locateIn(where, (await this.images()).searched(sourceNameOf(symbol ?? '')), 'the kernel or its modules');
    } catch (error) {
      if (!(error instanceof InlinetraceError)) throw error;
      return unlocated(where, 'no-metadata', error.message);
    }
  }

  /** Opening the source again, with the name, makes the metadata of a module or library that has only DWARF. */
  private named(module: string): Promise<readonly ImageMetadata[]> {
    const open = async (): Promise<readonly ImageMetadata[]> => {
      try {
        return (await this.images()).named(module);
      } catch (error) {
        if (!(error instanceof InlinetraceError)) throw error;
        return (await openImages({ ...this.source, patterns: [`${module}:*`] }, this.context)).named(module);
      }
    };
    const images = this.modules.get(module) ?? open();
    this.modules.set(module, images);
    return images;
  }
}

export interface AnnotatedLine {
  readonly locations: readonly LocatedQuery[];
  /** What to print below it. */
  readonly added: readonly string[];
}

/** Takes a text's lines in order. */
export class StackAnnotator {
  private readonly finder = new FrameFinder();
  private readonly releases = new Set<string>();
  private readonly problems = new Map<string, Note>();
  private frames = 0;
  private misfits = 0;

  private constructor(
    private readonly locator: Locator,
    private readonly main: ImageMetadata | null,
  ) {}

  /** Fails before any text is read if nothing could be located. */
  static async open(locator: Locator): Promise<StackAnnotator> {
    const main = await locator.main();
    if (main !== null) requireCompanion(main, RANGES, 'locate');
    return new StackAnnotator(locator, main);
  }

  /** Whether the text is known to be from another build than the metadata. */
  get isOtherBuild(): boolean {
    return this.misfits > 0 || this.releases.size > 0;
  }

  async annotate(line: string): Promise<AnnotatedLine> {
    const plain = stripVTControlCharacters(line);
    const release = releaseIn(plain);
    if (release !== null && release !== (this.main?.info.release ?? release)) this.releases.add(release);
    const locations: LocatedQuery[] = [];
    const added: string[] = [];
    for (const frame of this.finder.framesIn(plain).flatMap((each) => this.asOurs(each) ?? [])) {
      const location = await this.locator.locate(frame);
      const { problem } = location;
      // Only the kernel's own form, or perf's, is surely a frame of ours.
      if (problem?.code === 'no-symbol' && frame.inProgram === null) continue;
      locations.push(location);
      this.frames++;
      if (problem?.code === 'other-build') this.misfits++;
      if (problem?.code === 'no-metadata') this.problems.set(problem.text, problem);
      else {
        const before = plain.slice(0, Math.min(frame.column, MAX_INDENT)).replace(/[^\t]/g, ' ');
        added.push(...locationLines(location).map((text) => before + ' '.repeat(ANNOTATION_INDENT) + text));
      }
    }
    return { locations, added };
  }

  /** About the lines so far. */
  notes(): Note[] {
    const notes = [...this.problems.values()];
    const doubt = 'so no line that is shown can be trusted. Give the metadata of that build with --btf or -k.';
    if (this.releases.size > 0) {
      const text = `The text is from kernel ${someOf([...this.releases])} and the metadata is for ${this.main?.info.release}, ${doubt}`;
      notes.push({ code: 'other-build', text });
    } else if (this.misfits > 0) {
      const text = `The metadata does not fit ${this.misfits} of ${plural(this.frames, 'frame')}. They are from another build, and the other frames of their kernel, module or program may be too.`;
      notes.push({ code: 'other-build', text });
    }
    if (this.frames === 0)
      notes.push({ code: 'no-frames', text: 'The text has no SYMBOL+OFFSET that the metadata knows.' });
    return notes;
  }

  /** Null for a frame that is in none of our images: a kernel and a program may both have a `memcpy`. */
  private asOurs(frame: PrintedFrame): PrintedFrame | null {
    const { inProgram, module } = frame;
    if (this.main?.info.kind !== 'program')
      return inProgram || (module === 'vmlinux' && this.main === null) ? null : frame;
    // Some programs print their own stacks in the kernel's form.
    if (module === 'vmlinux') return { ...frame, module: null, inProgram: null };
    if (inProgram === false || (module !== null && module !== this.main.info.name)) return null;
    return { ...frame, module: null };
  }
}

/** What follows a line, given with its ending, when `added` goes below it. */
export function linesBelow(line: string, added: readonly string[]): string {
  if (added.length === 0) return '';
  const ending = line.endsWith('\r\n') ? '\r\n' : '\n';
  return (line.endsWith('\n') ? '' : ending) + added.map((text) => text + ending).join('');
}

export async function annotateText(
  locator: Locator,
  text: string,
): Promise<{ text: string; locations: LocatedQuery[]; notes: Note[] }> {
  const annotator = await StackAnnotator.open(locator);
  const result = { text: '', locations: [] as LocatedQuery[] };
  for (const line of text.split(/(?<=\n)/)) {
    const { locations, added } = await annotator.annotate(line);
    result.text += line + linesBelow(line, added);
    result.locations.push(...locations);
  }
  return { ...result, notes: annotator.notes() };
}

export async function locateAll(locator: Locator, words: readonly string[]): Promise<LocatedQuery[]> {
  const locations: LocatedQuery[] = [];
  for (const where of parseWheres(words)) locations.push(await locator.locate(where));
  return locations;
}
