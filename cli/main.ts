import { inlinetraceCommand } from './commands/tree';
import { runProgram } from './shared/program';

void runProgram(inlinetraceCommand());
