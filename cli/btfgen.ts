#!/usr/bin/env node
import { btfgenCommand } from './btfgen-command';
import { runProgram } from './program';

void runProgram(btfgenCommand());
