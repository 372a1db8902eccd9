// Reads the kernel's table of groups, and keeps room in it. An idle group moves out to this process with its count,
// so nothing is lost by that. Only when many have gathered here are the smallest old ones forgotten.

import type { Tally } from '../../counts/observations';
import { ownerOf } from '../../expr/recipe';
import type { ObserveMaps } from './maps';

/** No group is moved out of a table that is emptier than this. */
const CROWDED_SHARE = 0.5;
/** Keeps a sweep to some tens of milliseconds. */
const MOVES_PER_SWEEP = 4096;
/** However small the table is. */
const LEAST_KEPT = 4096;

export interface DecodedGroup<Owner> {
  readonly owner: Owner;
  /** The hits that one count stands for. */
  readonly weight: number;
  readonly tally: Omit<Tally, 'hits'>;
}

interface Sums {
  hits: number;
  nanoseconds: number;
}

interface Known<Owner> extends DecodedGroup<Owner> {
  /** Equal for groups that show the same. */
  readonly identity: string;
}

type Counted<Owner> = Sums & { readonly group: Known<Owner> };

export class GroupTable<Owner> {
  /** By number. */
  private readonly decoded: (Known<Owner> | undefined)[] = [];
  private readonly lastCounts: number[] = [];
  private lastClaims = 0;
  /** No new hit finds these, but one that had found them may still add to them. */
  private unlinked: number[] = [];
  /** By owner and identity, the one that moved out last at the end. */
  private readonly movedOut = new Map<string, Counted<Owner>>();
  private readonly forgotten = new Map<Owner, Sums>();

  constructor(
    private readonly maps: ObserveMaps,
    private readonly decode: (key: Buffer) => DecodedGroup<Owner>,
  ) {}

  get hasForgotten(): boolean {
    return this.forgotten.size > 0;
  }

  /** What is in no tally any more. */
  forgottenOf(owner: Owner): Readonly<Sums> {
    return this.forgotten.get(owner) ?? { hits: 0, nanoseconds: 0 };
  }

  tallies(counts: (owner: Owner) => boolean): Tally[] {
    const merged = new Map<string, Tally>();
    const take = ({ group: { owner, tally, identity }, ...sums }: Counted<Owner>): void => {
      if (!counts(owner)) return;
      const [known, { duration }] = [merged.get(identity), tally];
      const hits = (known?.hits ?? 0) + sums.hits;
      const nanoseconds = (known?.duration?.nanoseconds ?? 0) + sums.nanoseconds;
      merged.set(identity, { ...tally, hits, ...(duration && { duration: { ...duration, nanoseconds } }) });
    };
    for (const counted of this.movedOut.values()) take(counted);
    for (let number = 0, used = this.maps.groupsEverUsed; number < used; number++) {
      const count = this.maps.count(number);
      if (count > 0) take(this.read(number, count));
    }
    return [...merged.values()];
  }

  /** For keys whose meaning does not last, such as the addresses of a process. */
  decodeNew(): void {
    for (let number = 0, used = this.maps.groupsEverUsed; number < used; number++)
      if (this.decoded[number] === undefined && this.maps.count(number) > 0) this.read(number, 0);
  }

  /** Once a second. A group that was idle between two calls is unlinked, and its place is free after the next. */
  sweep(): void {
    const { maps } = this;
    for (const number of this.unlinked) this.moveOut(number);
    maps.freeGroups(this.unlinked);
    this.unlinked = [];
    if (this.movedOut.size > Math.max(LEAST_KEPT, maps.capacity.groups)) this.forgetSome();

    const { claims, free } = maps.groupSupply;
    const isWanted = free === 0 || (claims !== this.lastClaims && free < maps.capacity.groups * CROWDED_SHARE);
    this.lastClaims = claims;
    if (!isWanted) return;
    for (let number = 0, used = maps.groupsEverUsed; number < used; number++) {
      const count = maps.count(number);
      if (count > 0 && count === this.lastCounts[number] && this.unlinked.length < MOVES_PER_SWEEP) {
        maps.unlinkGroup(number);
        this.unlinked.push(number);
      }
      this.lastCounts[number] = count;
    }
  }

  private read(number: number, count: number): Counted<Owner> {
    const { maps } = this;
    let group = this.decoded[number];
    if (group === undefined) {
      const decoded = this.decode(maps.keyOf(number));
      group = { ...decoded, identity: JSON.stringify(decoded.tally) };
      this.decoded[number] = group;
    }
    const nanoseconds = group.tally.duration ? maps.count(maps.capacity.groups + number) : 0;
    return { group, hits: count * group.weight, nanoseconds };
  }

  private moveOut(number: number): void {
    const counted = this.read(number, this.maps.count(number));
    const key = `${ownerOf(this.maps.keyOf(number))} ${counted.group.identity}`;
    const earlier = this.movedOut.get(key);
    counted.hits += earlier?.hits ?? 0;
    counted.nanoseconds += earlier?.nanoseconds ?? 0;
    this.movedOut.delete(key);
    this.movedOut.set(key, counted);
    this.decoded[number] = undefined;
    this.lastCounts[number] = 0;
  }

  /** The newest half stays whatever its counts, since a reader by intervals may not have seen it yet. */
  private forgetSome(): void {
    const room = Math.max(LEAST_KEPT, this.maps.capacity.groups);
    const older = [...this.movedOut].slice(0, -room / 2).sort(([, left], [, right]) => right.hits - left.hits);
    for (const [key, { group, hits, nanoseconds }] of older.slice(room / 4)) {
      const sums = this.forgottenOf(group.owner);
      this.forgotten.set(group.owner, { hits: sums.hits + hits, nanoseconds: sums.nanoseconds + nanoseconds });
      this.movedOut.delete(key);
    }
  }
}
