#!/usr/bin/env node
import { inlinetraceCommand } from './inlinetrace-command';
import { runProgram } from './program';

void runProgram(inlinetraceCommand());
