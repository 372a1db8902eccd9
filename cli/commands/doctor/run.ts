// `inlinetrace doctor`: prints the findings, and fails if one would stop `attach`.

import { plural, printable } from '../../../src/base/text';
import type { Finding } from '../../../src/host/diagnose/checks';
import { examineMachine } from '../../../src/run/readiness';

export interface DoctorFlags {
  readonly btf?: string;
  readonly allowHttp?: boolean;
  readonly json?: boolean;
}

function asText(findings: readonly Finding[], problems: number): string {
  const width = Math.max(...findings.map(({ check }) => check.length));
  const line = (status: string, check: string, text: string): string =>
    `${status.padEnd(7)}  ${check.padEnd(width)}  ${printable(text.replace(/\s*\n\s*/g, ' '))}\n`;
  const lines = findings.map(({ status, check, text, remedy }) => {
    const finding = line(status === 'problem' ? 'PROBLEM' : status, check, text);
    return remedy === null ? finding : finding + line('', '', remedy);
  });
  const verdict = problems === 0 ? 'Ready to trace.' : `${plural(problems, 'problem')} would stop \`attach\`.`;
  return `${lines.join('')}\n${verdict}\n`;
}

export async function runDoctor(flags: DoctorFlags): Promise<void> {
  const findings = await examineMachine(flags);
  const problems = findings.filter(({ status }) => status === 'problem').length;
  const checks = findings.map(({ check, status, text, remedy }) => ({ check, status, text, remedy }));
  const document = { schema: 1, ready: problems === 0, checks };
  process.stdout.write(flags.json ? `${JSON.stringify(document, null, 2)}\n` : asText(findings, problems));
  if (problems > 0) process.exitCode = 1;
}
