// The man pages, made from the same command trees as --help, so that the two cannot disagree.

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { btfgenCommand } from '../dist/cli/btfgen/command.js';
import { inlinetraceCommand } from '../dist/cli/commands/tree.js';
import { writeFileAtomically } from '../dist/src/host/files.js';
import { ROOT } from './native.mjs';

const STATUSES = [
  ['0', 'Done.'],
  ['1', 'Failed. The message gives the cause and the remedy.'],
  ['2', 'Wrong usage.'],
];
const DEBUG_VARIABLE = ['INLINETRACE_DEBUG', 'If set, an internal error shows where it arose.'];
const INSTALLED = ['/lib/modules/RELEASE/inlinetrace/', 'Where the metadata of an installed kernel belongs.'];

/** What --help does not say, as sections of terms and their meanings. */
const PAGES = [
  {
    program: inlinetraceCommand(),
    sections: {
      'EXIT STATUS': [
        ...STATUSES,
        ['3', 'With --strict, the counts are incomplete.'],
        ['other', "A failing COMMAND's own status."],
      ],
      ENVIRONMENT: [
        ['DEBUGINFOD_URLS', 'Servers to ask for debug files when none is on this machine.'],
        ['NO_COLOR', 'If set, nothing is coloured.'],
        ['XDG_CACHE_HOME', 'Holds the metadata that inlinetrace generates (default ~/.cache).'],
        DEBUG_VARIABLE,
      ],
      FILES: [INSTALLED],
    },
    seeAlso: 'btfgen(1), perf-probe(1), bpftrace(8)',
  },
  {
    program: btfgenCommand(),
    sections: {
      'EXIT STATUS': STATUSES,
      ENVIRONMENT: [DEBUG_VARIABLE],
      FILES: [
        ['NAME.BTF', 'The base types.'],
        ['NAME.BTF.inline', "The inline sites and their arguments' locations, as split BTF."],
        ['NAME.sites', 'What BTF has no field for: call lines, out-of-line copies and probe plans.'],
        INSTALLED,
      ],
    },
    seeAlso: 'inlinetrace(1), pahole(1), bpftool-btf(8)',
  },
];

/** Text that roff prints as it stands, and that can be pasted into a shell afterwards. */
function roff(text) {
  const special = { '\\': '\\e', '-': '\\-', "'": '\\(aq', '`': '\\(ga', '~': '\\(ti', '^': '\\(ha', '"': '\\(dq' };
  return text
    .replace(/[\\'`~^"-]/g, (character) => special[character])
    .replace(
      /\P{ASCII}/gu,
      (character) => `\\[u${character.codePointAt(0).toString(16).toUpperCase().padStart(4, '0')}]`,
    )
    .replace(/^\./gm, '\\&.');
}

function terms(pairs) {
  return pairs.flatMap(([term, meaning]) => ['.TP', `\\fB${roff(term)}\\fR`, roff(meaning)]);
}

/** The text that `addHelpText` puts after the flags. Commander gives it out only by printing it. */
function closingText(command) {
  let printed = '';
  command.emit('afterHelp', { error: false, command, write: (text) => (printed += text) });
  return printed.trim();
}

function synopsis(command) {
  return roff(command.createHelp().commandUsage(command)).replace(/\n\s*/g, '\n.br\n');
}

function reference(command) {
  const help = command.createHelp();
  const options = help.visibleOptions(command).filter((option) => option.long !== '--help' || !command.parent);
  const paragraphs = closingText(command).split(/\n\n+/).filter(Boolean);
  return [
    ...terms(help.visibleArguments(command).map((slot) => [slot.name(), help.argumentDescription(slot)])),
    ...terms(options.map((option) => [option.flags, help.optionDescription(option)])),
    // An indented line is an example or a table, whose columns must stay as they are.
    ...paragraphs.flatMap((text) => (/^ /m.test(text) ? ['.PP', '.nf', roff(text), '.fi'] : ['.PP', roff(text)])),
  ];
}

function page({ program, sections, seeAlso }) {
  const name = program.name();
  const subcommands = program
    .createHelp()
    .visibleCommands(program)
    .filter((command) => command.name() !== 'help');
  const sentence = (text) => roff(text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, '.'));
  const summary = program.description().split(/\.(?:\s|$)/)[0];
  const runnable = program.registeredArguments.length > 0 ? [program, ...subcommands] : subcommands;
  return [
    `.TH ${name.toUpperCase()} 1 "" "inlinetrace ${program.version()}" "User Commands"`,
    '.nh',
    '.ad l',
    '.SH NAME',
    `${name} \\- ${roff(summary.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase()))}`,
    '.SH SYNOPSIS',
    runnable.map(synopsis).join('\n.br\n'),
    '.SH DESCRIPTION',
    sentence(program.description()),
    ...reference(program),
    '.SH COMMANDS',
    ...subcommands.flatMap((command) => [
      `.SS "${name} ${command.name()}"`,
      sentence(command.description()),
      ...reference(command),
    ]),
    ...Object.entries(sections).flatMap(([title, pairs]) => [`.SH "${title}"`, ...terms(pairs)]),
    '.SH "SEE ALSO"',
    roff(seeAlso),
    '',
  ].join('\n');
}

export function writeManPages() {
  mkdirSync(join(ROOT, 'dist/man'), { recursive: true });
  for (const each of PAGES) writeFileAtomically(join(ROOT, 'dist/man', `${each.program.name()}.1`), page(each));
}
