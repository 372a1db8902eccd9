// Global variables: which one a name means at a site, and where it is.

import type { ImageMetadata, Site, Variable } from '../sites/model';
import type { TypeScope } from './c-types';
import { Misfit, type Operand } from './operand';
import type { Name } from './syntax';
import { load, type Term } from './term';

export interface Global {
  readonly operand: Operand;
  readonly image: ImageMetadata;
  /** Set if the function's own code could not name it so, and the user may have a local variable or a member in mind. */
  readonly doubt: string | null;
}

const MOST_LISTED = 5;

function placed({ name, file }: Variable): string {
  return file === '' ? name : `${name} of ${file}`;
}

export class Globals {
  private readonly found = new Map<ImageMetadata, Map<string, readonly Variable[]>>();

  constructor(
    private readonly scopeOf: (image: ImageMetadata) => TypeScope,
    private readonly kernel: () => ImageMetadata | null,
  ) {}

  has(site: Site, name: string): boolean {
    return this.imagesOf(site).some((image) => this.named(image, name).length > 0);
  }

  /** Null if the metadata has no word of variables. */
  names(site: Site): string[] | null {
    if (!site.image.variables?.()) return null;
    return this.imagesOf(site).flatMap((image) => image.variables?.()?.map(({ name }) => name) ?? []);
  }

  at(site: Site, { text, start, end }: Name): Global | null {
    const image = this.imagesOf(site).find((each) => this.named(each, text).length > 0);
    if (image === undefined) return null;
    const files = [site.function.declared?.file, ...(site.frames ?? []).map(({ file }) => file)];
    const all = this.named(image, text);
    const exact = all.filter(({ name }) => name === text);
    const inScope = [
      exact.filter(({ file }) => files.includes(file)),
      exact.filter(({ isExternal }) => isExternal),
    ].find(({ length }) => length > 0);
    const [variable, ...rivals] = inScope ?? all;
    if (rivals.length > 0) {
      const listed = [variable, ...rivals].slice(0, MOST_LISTED).map(placed).join(', ');
      const problem = `${text} is no parameter, and ${rivals.length + 1} global variables have that name.`;
      throw new Misfit({ start, end }, problem, () => `Among them: ${listed}.`);
    }
    const { section, offset, isIndirect, typeId } = variable;
    const address: Term = { kind: 'address', section, offset, ...(image !== site.image && { inKernel: true }) };
    const place = { address: isIndirect ? load(address, 8) : address };
    return {
      operand: { kind: 'object', type: this.scopeOf(image).typeOf(typeId), place, start, end },
      image,
      doubt: inScope ? null : `${text} means the global variable ${placed(variable)}.`,
    };
  }

  private imagesOf({ image }: Site): ImageMetadata[] {
    const kernel = image.info.kind === 'module' ? this.kernel() : null;
    return kernel === null ? [image] : [image, kernel];
  }

  /** With or without its namespaces. */
  private named(image: ImageMetadata, text: string): readonly Variable[] {
    const known = this.found.get(image) ?? new Map<string, readonly Variable[]>();
    const ending = `::${text}`;
    const variables =
      known.get(text) ?? (image.variables?.() ?? []).filter(({ name }) => name === text || name.endsWith(ending));
    this.found.set(image, known.set(text, variables));
    return variables;
  }
}
