// A run's notions of time: how long it has counted and until when, and how long each step took.

const MILLISECONDS = 1000;

export class RunClock {
  readonly phases: Record<string, number> = {};
  private earlier = 0;
  private since: number | null = null;
  private pausedAt = Date.now();

  get running(): boolean {
    return this.since !== null;
  }

  /** Without the time for which it was paused. */
  get seconds(): number {
    return this.earlier + (this.since === null ? 0 : (performance.now() - this.since) / MILLISECONDS);
  }

  /** Up to when it has counted, in seconds since 1970. */
  get unixTime(): number {
    return (this.running ? Date.now() : this.pausedAt) / MILLISECONDS;
  }

  run(): void {
    this.since ??= performance.now();
  }

  pause(): void {
    if (this.running) this.pausedAt = Date.now();
    this.earlier = this.seconds;
    this.since = null;
  }

  async time<T>(phase: string, work: () => T | Promise<T>): Promise<T> {
    const began = performance.now();
    const result = await work();
    this.phases[phase] = (this.phases[phase] ?? 0) + (performance.now() - began) / MILLISECONDS;
    return result;
  }
}
