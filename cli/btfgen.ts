#!/usr/bin/env node
import { btfgenCommand } from './btfgen/command';
import { runProgram } from './shared/program';

void runProgram(btfgenCommand());
