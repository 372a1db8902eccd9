import { withCommas } from './text';

/** Reports a slow step, such as "Attaching probes". `done` and `total` are left out when they are not known. */
export type Progress = (step: string, done?: number, total?: number) => void;

export function progressText(step: string, done?: number, total?: number): string {
  return `${step}...${done !== undefined && total ? ` ${withCommas(done)} of ${withCommas(total)}` : ''}`;
}
