// Linux's error numbers by name. They are macros, so no BTF holds them.

import { constants } from 'node:os';

/** MAX_ERRNO: the kernel takes the last 4,095 values of a word for errors, in pointers too. */
const LAST_ERRNO = 4095n;

/** Runs of consecutive numbers that Node does not name. From 512 on, they are meant to stay inside the kernel. */
const UNNAMED_BY_NODE: Readonly<Record<number, string>> = {
  15: 'ENOTBLK',
  44: 'ECHRNG EL2NSYNC EL3HLT EL3RST ELNRNG EUNATCH ENOCSI EL2HLT EBADE EBADR EXFULL ENOANO EBADRQC EBADSLT',
  59: 'EBFONT',
  64: 'ENONET ENOPKG EREMOTE',
  68: 'EADV ESRMNT ECOMM',
  73: 'EDOTDOT',
  76: 'ENOTUNIQ EBADFD EREMCHG ELIBACC ELIBBAD ELIBSCN ELIBMAX ELIBEXEC',
  85: 'ERESTART ESTRPIPE EUSERS',
  94: 'ESOCKTNOSUPPORT EOPNOTSUPP EPFNOSUPPORT',
  108: 'ESHUTDOWN ETOOMANYREFS',
  112: 'EHOSTDOWN',
  117: 'EUCLEAN ENOTNAM ENAVAIL EISNAM EREMOTEIO',
  123: 'ENOMEDIUM EMEDIUMTYPE',
  126: 'ENOKEY EKEYEXPIRED EKEYREVOKED EKEYREJECTED EOWNERDEAD ENOTRECOVERABLE ERFKILL EHWPOISON',
  512: 'ERESTARTSYS ERESTARTNOINTR ERESTARTNOHAND ENOIOCTLCMD ERESTART_RESTARTBLOCK EPROBE_DEFER EOPENSTALE ENOPARAM',
  521: 'EBADHANDLE ENOTSYNC EBADCOOKIE ENOTSUPP ETOOSMALL ESERVERFAULT EBADTYPE EJUKEBOX EIOCBQUEUED ERECALLCONFLICT ENOGRACE',
};

/** Where two names share a number, the kernel's usual one comes first. */
export const ERRNO_BY_NAME: ReadonlyMap<string, number> = new Map([
  ...Object.entries(UNNAMED_BY_NODE).flatMap(([first, names]) =>
    names.split(' ').map((name, index) => [name, Number(first) + index] as const),
  ),
  ...Object.entries(constants.errno),
]);

const NAME_BY_ERRNO = new Map([...ERRNO_BY_NAME].reverse().map(([name, number]) => [number, name]));

/** The error that a result stands for, if it is a negative errno or an error pointer, in decimal or hex. */
export function errnoNameOf(shown: string): string | null {
  if (!/^(-?\d{1,20}|0x[\da-f]{16})$/.test(shown)) return null;
  const number = -BigInt.asIntN(64, BigInt(shown));
  return number > 0n && number <= LAST_ERRNO ? (NAME_BY_ERRNO.get(Number(number)) ?? null) : null;
}
