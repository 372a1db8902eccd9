// `needPackages(['valgrind'])` installs the missing Debian packages, or throws an error that names them.

export { needPackages } from '../../dist/vm/packages.js';
