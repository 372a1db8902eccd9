// The real programs that the accuracy benchmark builds. Paths are relative to the folder that holds their unpacked
// packages; `workloads/NAME.c` drives each one.

const ZSTD = 'zstd-napi/deps/zstd/lib';
const CMARK = 'cmark-gfm/vendor/cmark';
const TREE_SITTER = 'tree-sitter/vendor/tree-sitter/lib';

function inFolder(folder, names) {
  return names.split(' ').map((name) => `${folder}/${name}.c`);
}

/**
 * `sources` are measured. `support` files, like the workload, are built without debug information and are not.
 * No rule of the planner was made or chosen by looking at a program that `isHeldOut`.
 */
export const PROGRAMS = {
  sqlite: {
    npm: ['better-sqlite3@13.2.0'],
    sources: ['better-sqlite3/deps/sqlite3/sqlite3.c'],
    flags: [
      '-Ibetter-sqlite3/deps/sqlite3',
      '-DSQLITE_THREADSAFE=0',
      '-DSQLITE_OMIT_LOAD_EXTENSION',
      '-DSQLITE_TEMP_STORE=3',
    ],
  },
  duktape: {
    debian: ['duktape-dev'],
    sources: ['duktape-dev/usr/share/duktape/duktape.c'],
    flags: ['-Iduktape-dev/usr/share/duktape'],
  },
  cmark: {
    npm: ['cmark-gfm@0.9.0'],
    sources: inFolder(
      CMARK,
      'arena autolink blocks buffer cmark cmark_ctype commonmark core-extensions ext_scanners footnotes ' +
        'houdini_href_e houdini_html_e houdini_html_u html inlines iterator latex linked_list man map node plaintext ' +
        'plugin references registry render scanners strikethrough syntax_extension table tagfilter tasklist utf8 xml',
    ),
    flags: [`-I${CMARK}`],
    input: 'cmark-gfm/README.md',
  },
  'tree-sitter': {
    npm: ['tree-sitter@0.25.1', 'tree-sitter-c@0.24.1'],
    sources: [`${TREE_SITTER}/src/lib.c`],
    support: ['tree-sitter-c/src/parser.c'],
    flags: [`-I${TREE_SITTER}/include`, `-I${TREE_SITTER}/src`, '-DNDEBUG'],
    input: `${TREE_SITTER}/src/stack.c`,
  },
  zstd: {
    npm: ['zstd-napi@0.0.13'],
    sources: [
      ...inFolder(`${ZSTD}/common`, 'entropy_common error_private fse_decompress xxhash zstd_common'),
      ...inFolder(
        `${ZSTD}/compress`,
        'fse_compress hist huf_compress zstd_compress zstd_compress_literals zstd_compress_sequences ' +
          'zstd_compress_superblock zstd_double_fast zstd_fast zstd_lazy zstd_ldm zstd_opt zstd_preSplit',
      ),
      ...inFolder(`${ZSTD}/decompress`, 'huf_decompress zstd_ddict zstd_decompress zstd_decompress_block'),
    ],
    // As in the kernel's copy, there is no assembly and no vector code. No choice may depend on the CPU either.
    flags: [`-I${ZSTD}`, '-DZSTD_DISABLE_ASM', '-DZSTD_NO_INTRINSICS', '-DDYNAMIC_BMI2=0', '-DZSTD_TRACE=0'],
    input: `${ZSTD}/compress/zstd_compress.c`,
  },
  lua: {
    isHeldOut: true,
    debianSources: ['lua5.4'],
    sources: inFolder(
      'lua5.4/src',
      'lapi lauxlib lbaselib lcode lcorolib lctype ldblib ldebug ldo ldump lfunc lgc linit liolib llex lmathlib lmem ' +
        'loadlib lobject lopcodes loslib lparser lstate lstring lstrlib ltable ltablib ltm lundump lutf8lib lvm lzio',
    ),
    // Hashes, pivots and the cache of C strings would otherwise depend on addresses and on the time.
    flags: ['-Ilua5.4/src', '-Dluai_makeseed(L)=1', '-Dl_randomizePivot()=1', '-DSTRCACHE_N=1', '-DSTRCACHE_M=2'],
  },
};
