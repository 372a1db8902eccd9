// What the two ways of attaching kprobes have in common.

import { errnoOf } from '../../base/error';
import type { Point, TargetContext } from '../target';
import type { Anchors } from './anchors';
import type { Disarmer } from './disarmer';
import type { Routes } from './routes';

/** All that a kprobe needs of a point. A canary has no site. */
export type KprobePoint = Pick<Point, 'slot' | 'address'>;

export interface KprobeContext extends TargetContext {
  readonly routes: Routes;
  readonly disarmer: Disarmer;
  readonly anchors: Anchors;
}

/** Stands between the points and the kernel while a set is made. */
export interface Gatekeeper<P> {
  /** Asked just before each submission, so that it can learn from earlier refusals. */
  admits(point: P): boolean;
  refused(point: P, errno: string): void;
}

/** Kprobes that are armed and disarmed together. */
export interface KprobeSet<P extends KprobePoint> {
  readonly points: readonly P[];
  arm(): Promise<void>;
  disarm(): Promise<void>;
  /** As `Batch.drop`. */
  drop(points: ReadonlySet<P>, urgent: boolean): Promise<ReadonlySet<number>>;
  close(): Promise<void>;
}

/** The errors that are about one address. Any other (EPERM, ENOMEM, EMFILE) would meet every point, and ends the run. */
const REFUSAL_ERRNOS = new Set(['EINVAL', 'EILSEQ', 'E84', 'EBUSY', 'ENOENT', 'EFAULT', 'ERANGE', 'EADDRNOTAVAIL']);

/** Submits each point that the gatekeeper admits, and returns those that the kernel took. */
export async function submitEach<P>(
  context: TargetContext,
  points: readonly P[],
  gatekeeper: Gatekeeper<P>,
  submit: (point: P) => void,
): Promise<P[]> {
  const accepted: P[] = [];
  for (const [index, point] of points.entries()) {
    await context.progress('Attaching probes', index, points.length);
    if (!gatekeeper.admits(point)) continue;
    try {
      submit(point);
      accepted.push(point);
    } catch (error) {
      const errno = errnoOf(error);
      if (errno === null || !REFUSAL_ERRNOS.has(errno)) throw error;
      gatekeeper.refused(point, errno === 'E84' ? 'EILSEQ' : errno);
    }
  }
  return accepted;
}
