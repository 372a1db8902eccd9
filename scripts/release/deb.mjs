// The .deb: the tarball's folder as /usr, the exporter's configuration, and the files of packaging/debian.

import { cpSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { VERSION } from '../../dist/src/host/version.js';
import { runTool } from '../../dist/vm/tools.js';
import { ROOT } from '../native.mjs';
import { OLDEST_GLIBC } from './machines.mjs';
import { write } from './prefix.mjs';

const { DEBFULLNAME = 'The inlinetrace authors', DEBEMAIL = 'inlinetrace@example.com' } = process.env;
const MAINTAINER = `${DEBFULLNAME} <${DEBEMAIL}>`;

const given = (name) => readFileSync(join(ROOT, 'packaging/debian', name), 'utf8');

function changelog() {
  const date = new Date().toUTCString().replace('GMT', '+0000');
  return `inlinetrace (${VERSION}) unstable; urgency=medium\n\n  * Version ${VERSION}.\n\n -- ${MAINTAINER}  ${date}\n`;
}

/** It uses `prefix` up. */
export function writeDeb(deb, prefix, machine, quick) {
  const root = `${prefix}.root`;
  mkdirSync(root);
  renameSync(prefix, join(root, 'usr'));
  cpSync(join(ROOT, 'packaging/serve.yaml'), join(root, 'etc/inlinetrace/serve.yaml'));
  write(join(root, 'usr/share/doc/inlinetrace/changelog.gz'), gzipSync(changelog(), { level: 9 }));
  write(join(root, 'usr/share/lintian/overrides/inlinetrace'), given('lintian-overrides'));
  const fields = {
    Version: VERSION,
    Architecture: machine.debian,
    Maintainer: MAINTAINER,
    'Installed-Size': Number.parseInt(runTool('du', ['-sk', '--apparent-size', root]), 10),
    Depends: `libc6 (>= ${OLDEST_GLIBC})`,
  };
  const lines = Object.entries(fields).map(([field, value]) => `${field}: ${value}\n`);
  write(join(root, 'DEBIAN/control'), given('control') + lines.join(''));
  write(join(root, 'DEBIAN/conffiles'), '/etc/inlinetrace/serve.yaml\n');
  write(join(root, 'DEBIAN/md5sums'), runTool('find', 'usr -type f -exec md5sum {} +'.split(' '), { cwd: root }));
  for (const script of ['postinst', 'prerm', 'postrm']) write(join(root, 'DEBIAN', script), given(script), 0o755);
  // Debian 11's dpkg knows no zstd.
  runTool('dpkg-deb', ['--build', '--root-owner-group', ...(quick ? ['-Zgzip', '-z1'] : ['-Zxz']), root, deb]);
}
