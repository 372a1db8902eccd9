// Debian packages: installing the tools that development needs, and unpacking kernels without installing them.

import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InlinetraceError } from '../src/base/error';
import { CACHE_ROOT, withLock } from './cache';
import { announce, runTool } from './tools';

const APT_OPTIONS = ['-q', '-o', 'Acquire::Retries=3', '-o', 'DPkg::Lock::Timeout=600'];
const present = new Set<string>();

function missingPackages(names: readonly string[]): string[] {
  const unknown = names.filter((name) => !present.has(name));
  if (unknown.length === 0) return [];
  // biome-ignore lint/suspicious/noTemplateCurlyInString: dpkg-query's own syntax
  const query = spawnSync('dpkg-query', ['-W', '-f', '${Package} ${db:Status-Status}\n', ...unknown]);
  // Not a Debian system: package names mean nothing here, and a missing program is named when it is run.
  if (query.error !== undefined) return [];
  for (const [, name] of query.stdout.toString().matchAll(/^(\S+) installed$/gm)) present.add(name);
  return unknown.filter((name) => !present.has(name));
}

/** The words that make a command run as root, or null if this user has no such right. */
function rootPrefix(): string[] | null {
  if (process.getuid?.() === 0) return [];
  if (spawnSync('sudo', ['-n', 'true']).status === 0) return ['sudo', '-n'];
  if (!process.stdin.isTTY) return null;
  return spawnSync('sudo', ['-v'], { stdio: 'inherit' }).status === 0 ? ['sudo', '-n'] : null;
}

/** Installs those of the packages that are missing. Without the right to, it throws an error that names them. */
export function needPackages(names: readonly string[]): void {
  if (missingPackages(names).length === 0) return;
  withLock(join(CACHE_ROOT, 'apt'), () => {
    const missing = missingPackages(names);
    if (missing.length === 0) return;
    announce(`Installing Debian packages: ${missing.join(' ')}`);
    const prefix = rootPrefix();
    if (prefix === null) {
      throw new InlinetraceError(
        'permission',
        'Some packages are missing, and this user may not install them. As root, run:\n' +
          `  apt-get update && apt-get install --no-install-recommends ${missing.join(' ')}`,
      );
    }
    const [program, ...apt] = [...prefix, 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', ...APT_OPTIONS];
    const install = [...apt, 'install', '-y', '--no-install-recommends', ...missing];
    try {
      runTool(program, install);
    } catch {
      // Stale lists name versions that Debian has retired. One broken source fails the update but spoils no other.
      spawnSync(program, [...apt, 'update']);
      runTool(program, install);
    }
  });
}

/** Asks apt about packages and fetches them. Neither needs root. */
export class Archive {
  constructor(private readonly options: readonly string[]) {}

  /** The direct dependencies of a package whose names match. */
  dependencies(name: string, pattern: RegExp): string[] {
    const text = runTool('apt-cache', [...this.options, 'depends', name]);
    const found = [...text.matchAll(/Depends: (\S+)/g)].map((match) => match[1]).filter((each) => pattern.test(each));
    if (found.length === 0) {
      throw new InlinetraceError(
        'not-found',
        `apt knows no package ${name}. Its sources must include Debian 12's bookworm and bookworm-security.`,
      );
    }
    return found;
  }

  /** The packages with all that they depend on. */
  closure(names: readonly string[]): string[] {
    const text = runTool('apt-get', [...this.options, '--simulate', '--no-install-recommends', 'install', ...names]);
    return [...text.matchAll(/^Inst (\S+)/gm)].map((match) => match[1]);
  }

  /** Unpacks the upstream tarball of a source package into `directory`. */
  unpackSource(name: string, directory: string): void {
    const options = [...APT_OPTIONS, ...this.options, '-o', 'APT::Sandbox::User=root', '--download-only'];
    runTool('apt-get', [...options, 'source', name], { cwd: directory });
    const tarballs = readdirSync(directory).filter((file) => /\.orig\.tar\.\w+$/.test(file));
    runTool('tar', ['-xf', ...tarballs, '--strip-components=1'], { cwd: directory });
  }

  /** Unpacks the packages' files into `directory`. */
  unpack(names: readonly string[], directory: string): void {
    announce(`Fetching ${names.length > 5 ? `${names.length} packages` : names.join(' ')}`);
    const downloads = mkdtempSync(join(directory, 'download-'));
    try {
      const options = [...APT_OPTIONS, ...this.options, '-o', 'APT::Sandbox::User=root'];
      runTool('apt-get', [...options, 'download', ...names], { cwd: downloads });
      for (const file of readdirSync(downloads)) runTool('dpkg-deb', ['-x', join(downloads, file), directory]);
    } finally {
      rmSync(downloads, { recursive: true, force: true });
    }
  }
}

/** Runs `work` on the system's package lists and, if they turn out stale, again on fresh lists of our own. */
export function withArchive<Result>(work: (archive: Archive) => Result): Result {
  try {
    return work(new Archive([]));
  } catch {
    const lists = join(CACHE_ROOT, 'apt-lists');
    return withLock(lists, () => {
      announce('Fetching current package lists');
      mkdirSync(join(lists, 'partial'), { recursive: true });
      const settings = [`Dir::State::Lists=${lists}`, 'Dir::Cache::pkgcache=', 'Dir::Cache::srcpkgcache='];
      const options = settings.flatMap((setting) => ['-o', setting]);
      spawnSync('apt-get', [...APT_OPTIONS, ...options, '-o', 'APT::Sandbox::User=root', 'update']);
      return work(new Archive(options));
    });
  }
}

/** The mirror that this machine uses for a suite of Debian 12. It has the other releases too. */
export function mirrorOf(suite: string): string {
  const release = suite.endsWith('-security') ? 'bookworm-security' : 'bookworm';
  const format = ['--no-release-info', '--format', '$(REPO_URI)'];
  const [mirror] = runTool('apt-get', ['indextargets', ...format, `Release: ${release}`]).split('\n');
  if (mirror === '') throw new InlinetraceError('not-found', `apt's sources must include Debian 12's ${release}.`);
  return mirror;
}

/** Runs `work` on fresh lists of any suites. apt gets a state of its own, so the system never learns of them. */
export function withSuites<Result>(
  suites: readonly string[],
  work: (archive: Archive) => Result,
  architecture: 'amd64' | 'arm64' | 'source' = 'amd64',
): Result {
  const state = join(CACHE_ROOT, `apt-${architecture}-${suites[0]}`);
  return withLock(state, () => {
    announce(`Fetching the ${architecture} package lists of ${suites.join(' and ')}`);
    mkdirSync(join(state, 'lists/partial'), { recursive: true });
    writeFileSync(join(state, 'status'), '');
    const [type, machine] = architecture === 'source' ? ['deb-src', 'amd64'] : ['deb', architecture];
    const key = '[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]';
    const sources = suites.map((suite) => `${type} ${key} ${mirrorOf(suite)} ${suite} main\n`);
    writeFileSync(join(state, 'sources.list'), sources.join(''));
    const options = [
      `Dir::State::Lists=${state}/lists`,
      `Dir::State::status=${state}/status`,
      `Dir::Etc::sourcelist=${state}/sources.list`,
      'Dir::Etc::sourceparts=-',
      `Dir::Cache=${state}`,
      'Dir::Cache::pkgcache=packages.bin',
      `APT::Architecture=${machine}`,
      `APT::Architectures=${machine}`,
    ].flatMap((setting) => ['-o', setting]);
    runTool('apt-get', [...APT_OPTIONS, ...options, '-o', 'APT::Sandbox::User=root', 'update']);
    return work(new Archive(options));
  });
}

export function withArm64Archive<Result>(suites: readonly string[], work: (archive: Archive) => Result): Result {
  return withSuites(suites, work, 'arm64');
}
