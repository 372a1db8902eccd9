// The caveats and refusals that btfgen predicts. Metadata stores the codes, and the texts live only here.

import { printable } from '../base/text';
import type { Note } from './model';

const CAVEATS = {
  'flow-not-analysed': "the host's control flow was not analysed, so a loop or a join at the entry would add hits",
  'no-entry-mark': 'the compiler did not mark where this copy is entered, so its first instruction stands in',
  'loop-header': 'the entry is also the top of a loop, so each turn may count as a hit',
  join: 'paths that made no call may also pass the entry',
  'branch-free': 'the compiler may have merged the condition of this call into it, so the entry may run with no call',
  'merged-condition':
    'the compiler merged the condition of this call with its first test, so the calls that fail that test are missed',
  'shared-code': 'the compiler merged this copy with other code, so some paths into it may or may not be calls',
  'copied-code':
    "the compiler copied the host from an identical function and described only that one, so the source may call this function's twin here",
  'inlined-twin':
    'the compiler may have folded a like function into this one before inlining, so the source may call that one here',
  'copied-into-thunk':
    'the compiler copied the host into a thunk that it did not describe, so the calls made there are missed',
  'minimal-debug-info':
    'the debug information is minimal (-g1): it has no parameters, classes or entry marks, so calls may be miscounted and namesakes mixed up; build with -g',
  'no-effects': 'this copy is tiny and changes nothing, so the compiler may have dropped other calls without a trace',
  recursion: 'the compiler may have turned a call of this function to itself into a loop, whose turns are no hits',
  'unknown-table': "one of the kernel's tables of patched code could not be read, so the host may have unknown paths",
} as const;

const REFUSALS = {
  notrace: 'the kernel allows no kprobe in a host that has no ftrace call (notrace)',
  blacklist: "the host is on the kernel's kprobe blacklist (noinstr, entry code, or code that kprobes rely on)",
  'jump-label': 'the kernel patches this instruction (a jump label), and no other gives the same count',
  'static-call': 'the kernel patches this instruction (a static call), and no other gives the same count',
  'bug-trap': 'this instruction is a BUG or WARN trap, and no other gives the same count',
  alternative: 'the kernel rewrites this code at boot (an alternative), and no other instruction gives the same count',
  instruction: 'this instruction is not safe to probe, and no other gives the same count',
  'not-an-instruction': 'the debug information points at an address where no instruction is known to start',
} as const;

export type CaveatCode = keyof typeof CAVEATS;
export type RefusalCode = keyof typeof REFUSALS;

const caveatNotes = notesOf(CAVEATS);
const refusalNotes = notesOf(REFUSALS);

function notesOf(texts: Readonly<Record<string, string>>): ReadonlyMap<string, Note> {
  return new Map(Object.entries(texts).map(([code, text]) => [code, { code, text }]));
}

function newerNote(kind: string, code: string): Note {
  return { code, text: `a ${kind} from a newer btfgen (${printable(code)}); upgrade inlinetrace to have it explained` };
}

/** `sharedWith` are the functions whose calls run the site's code too. */
export function caveatNote(code: string, sharedWith: readonly string[] = []): Note {
  if (code === 'shared-code' && sharedWith.length > 0) {
    const names = printable(sharedWith.join(', '));
    return { code, text: `identical code was folded, so the hits here include those from calls of ${names}` };
  }
  return caveatNotes.get(code) ?? newerNote('caveat', code);
}

/** How a caveat bears on the count of a site. */
export type Bearing = 'none' | 'too-few' | 'unknown';

/** Whether each can lose calls, add hits, or both. */
const DIRECTIONS: ReadonlyMap<string, 'loses' | 'adds' | 'both'> = new Map<CaveatCode, 'loses' | 'adds' | 'both'>([
  ['no-effects', 'loses'],
  ['recursion', 'loses'],
  ['merged-condition', 'loses'],
  ['copied-into-thunk', 'loses'],
  ['copied-code', 'adds'],
  ['inlined-twin', 'adds'],
  ['branch-free', 'adds'],
  ['join', 'adds'],
  ['loop-header', 'adds'],
  ['shared-code', 'both'],
  ['no-entry-mark', 'both'],
]);

/** A site with no hits has none too many. `hits` is null before anything is counted. */
export function bearingOf({ code }: Note, hits: number | null): Bearing {
  const direction = DIRECTIONS.get(code);
  if (direction === 'loses') return 'too-few';
  if (direction === undefined || hits !== 0) return 'unknown';
  return direction === 'adds' ? 'none' : 'too-few';
}

export function refusalNote(code: string): Note {
  return refusalNotes.get(code) ?? newerNote('refusal', code);
}

const REMEDY = 'metadata that this btfgen has made goes round such instructions';

/** For a probe that was planned, and fails the check before attaching. `what` completes "the instruction is …". */
export function unsafeNote(what: string): Note {
  return { code: 'unsafe', text: `a probe here could do harm: the instruction is ${what}; ${REMEDY}` };
}

export function uncheckedNote(cause: string): Note {
  return {
    code: 'unchecked',
    text: `a probe here is not known to be safe: ${cause}; make the metadata again with btfgen`,
  };
}

const BREAKPOINT_REFUSALS: ReadonlySet<string> = new Set<RefusalCode | 'unsafe'>([
  'unsafe',
  'notrace',
  'jump-label',
  'static-call',
  'bug-trap',
  'instruction',
]);

/**
 * Whether hardware breakpoints at the site's probes may stand in for refused kprobes. They never go round the
 * blacklist, and would silently count 0 where no instruction starts in the running kernel.
 */
export function allowsBreakpoint(refusalCode: string): boolean {
  return BREAKPOINT_REFUSALS.has(refusalCode);
}
