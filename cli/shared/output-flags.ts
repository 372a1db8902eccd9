// The flags that say how and where a result is shown, shared by `attach`, `report` and `diff`.

import { type Command, Option } from 'commander';
import { FILE_FORMATS, type FileFormat } from '../../src/report/formats';

export type Format = FileFormat | 'tui';

export interface OutputFlags {
  readonly format?: Format;
  readonly json?: boolean;
  readonly output?: string;
  readonly source?: string;
  readonly verbose?: boolean;
}

/** Declares `-f`, `--json` and `-o`. */
export function addFormatFlags(command: Command, formats: readonly Format[], help: string): Command {
  return command
    .addOption(new Option('-f, --format <format>', help).choices(formats))
    .option('--json', 'the same as -f json')
    .option('-o, --output <file>', 'write the result to a file');
}

export function addOutputFlags(command: Command): Command {
  return addFormatFlags(command, ['tui', ...FILE_FORMATS], 'by default the TUI on a terminal, and text otherwise')
    .option('--source <dir>', 'the source tree, to show the code in the TUI and beside the counts of --lines')
    .option('-v, --verbose', 'list every row, site, group and stack in the text report');
}
