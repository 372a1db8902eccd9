// The program's part of a hit's stack, under -U. It follows what every process maps while the run lasts.

import { CUT_SHORT, MISSING_FRAMES, type StackFrame } from '../../counts/observations';
import type { ImageMetadata, Note } from '../../sites/model';
import { type RangeLookup, stackFramesOf } from '../addresses/resolved';
import { UserAddresses } from '../addresses/user-addresses';
import { MISSING_CODE, type StackOrigin, userStackOf } from '../addresses/user-stack';

const POLL_MILLISECONDS = 100;

export interface UserStackSettings {
  readonly programs: readonly ImageMetadata[];
  readonly notes: readonly Note[];
  /** The process or thread to which the run is confined. */
  readonly task: number | undefined;
}

export class UserStackReader {
  private readonly addresses: UserAddresses;
  private timer: NodeJS.Timeout | undefined;
  private polledAt = 0;

  constructor(
    private readonly settings: UserStackSettings,
    lookup: RangeLookup,
  ) {
    this.addresses = new UserAddresses(settings.programs, lookup);
  }

  /** `readNewStacks` is called often, since a process's files are best found while it lives. */
  open(readNewStacks: () => void): void {
    const { maps } = this.addresses;
    maps.open(this.settings.task);
    this.timer = setInterval(() => {
      maps.poll();
      readNewStacks();
    }, POLL_MILLISECONDS).unref();
  }

  /** `bytes` are as OP_USER_STACK fills them. In a program, the first frame is the site's own and is left out. */
  read(bytes: Buffer, time: number, origin: StackOrigin): StackFrame[] {
    if (time > this.polledAt) {
      this.polledAt = Number(process.hrtime.bigint());
      this.addresses.maps.poll();
    }
    const words: number[] = [];
    for (let at = 0; at < bytes.length && (words.length <= 2 || words.at(-1) !== 0); at += 8) {
      words.push(Number(bytes.readBigUInt64LE(at)));
    }
    const [pid, stackTop, ...user] = words;
    const stack = userStackOf(this.addresses, { pid, stackTop, user, firstSeen: time }, origin);
    return stack.flatMap((code, index) => {
      if (code === MISSING_CODE) return index === stack.length - 1 ? CUT_SHORT : MISSING_FRAMES;
      return index === 0 && origin === 'uprobe' ? [] : stackFramesOf(code, index > 0 || origin === 'system-call');
    });
  }

  notes(): Note[] {
    return [...this.settings.notes, ...this.addresses.notes()];
  }

  close(): Promise<void> {
    clearInterval(this.timer);
    return this.addresses.maps.close();
  }
}
