// The instructions on which a kprobe is unsafe because of those around them.

import { type DecodedBody, Flow, Obstacle, readInt32 } from '../instruction-set';
import type { Decoder } from './decoder';
import { isNeverMoved, judgeKprobe, OPTIMISED_PROBE_BYTES } from './probeable';

/** kCFI's check is `mov $-hash,%r10d; add -n(%reg),%r10d; je; ud2`. It takes no kprobe, and FineIBT rewrites it. */
function markCfiCheck(body: DecodedBody<Decoder>, trap: number, length: number): void {
  const { address, obstacle } = body.graph;
  const range = body.rangeAt(address[trap]);
  if (range === undefined) return;
  const { code, start } = range;
  const end = address[trap] + length - start;
  if (trap < 3 || end < 14 || readInt32(code, end - 4) !== 0x0b0f0274) return;
  const first = address[trap - 3] - start;
  if (code[first] === 0x41 && code[first + 1] === 0xba) obstacle.fill(Obstacle.Instruction, trap - 3, trap);
}

/** The kernel puts no jump over an instruction that it could not run elsewhere. */
function stopsOptimiser(body: DecodedBody<Decoder>, node: number): boolean {
  if (body.graph.obstacle[node] === Obstacle.JumpLabel) return true;
  const instruction = body.decodeAt(node);
  return instruction !== null && isNeverMoved(instruction);
}

export function markX86Hazards(body: DecodedBody<Decoder>): void {
  if (body.isProgram) return;
  const { graph, hiddenTargets, unusual } = body;
  const endbrs: number[] = [];
  for (let at = 0; at < unusual.length; at++) {
    const node = unusual.data[at];
    const instruction = body.decodeAt(node);
    if (instruction?.flow === Flow.Trap) markCfiCheck(body, node, instruction.length);
    else if (instruction !== null && judgeKprobe(instruction) === 'endbr') endbrs.push(node);
  }
  for (let at = 0; at < hiddenTargets.length; at++) {
    const target = hiddenTargets.data[at];
    if (graph.edgesInto(target).some((edge) => body.isPlainJump(edge))) continue;
    for (let node = target - 1; node >= 0; node--) {
      if (graph.address[node] + OPTIMISED_PROBE_BYTES <= graph.address[target] || stopsOptimiser(body, node)) break;
      graph.obstacle[node] ||= Obstacle.Instruction;
    }
  }
  for (const endbr of endbrs) {
    if (!graph.runsStraightInto(endbr + 1) || graph.obstacle[endbr + 1] !== 0)
      graph.obstacle[endbr] ||= Obstacle.Instruction;
  }
}
