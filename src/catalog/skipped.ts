// A source of metadata that cannot be used is passed over with a note, while there are others to try.

import { InlinetraceError } from '../base/error';
import type { Note } from '../sites/model';

/** Records, once, why something was passed over. */
export function skip(notes: Note[], text: string): null {
  if (!notes.some((note) => note.text === text)) notes.push({ code: 'metadata-skipped', text });
  return null;
}

/** What `attempt` returns, or null with a note if it fails for a reason that leaves other places worth trying. */
export function orSkip<Result>(notes: Note[], attempt: () => Result | null): Result | null {
  try {
    return attempt();
  } catch (error) {
    if (!(error instanceof InlinetraceError)) throw error;
    return skip(notes, error.message);
  }
}

export function orSkipLater<Result>(notes: Note[], attempt: Promise<Result>): Promise<Result | null> {
  return attempt.catch((error: unknown) =>
    orSkip(notes, () => {
      throw error;
    }),
  );
}

/** The lines to put under an error that says that nothing was found. */
export function passedOver(notes: readonly Note[]): string {
  return notes.map(({ text }) => `\n  ${text}`).join('');
}
