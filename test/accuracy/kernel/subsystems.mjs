// The parts of Debian's linux-source that the accuracy benchmark builds as modules. `workloads/NAME.sh` drives each.

function inFolder(folder, names) {
  return names.split(' ').map((name) => `${folder}/${name}.c`);
}

/**
 * `modules` gives each one's sources, in the kernel's tree or else in `workloads/`. `needs` are the kernel's own modules
 * that must be there first. No rule of the planner was made or chosen by looking at a subsystem that `isHeldOut`.
 */
export const SUBSYSTEMS = {
  jfs: {
    modules: {
      jfs: inFolder(
        'fs/jfs',
        'super file inode namei jfs_mount jfs_umount jfs_xtree jfs_imap jfs_debug jfs_dmap jfs_unicode jfs_dtree ' +
          'jfs_inode jfs_discard jfs_extent symlink jfs_metapage jfs_logmgr jfs_txnmgr resize xattr ioctl',
      ),
    },
    needs: ['brd rd_size=65536', 'nls_ucs2_utils'],
    packages: ['jfsutils'],
  },
  libraries: {
    modules: {
      libraries: [
        'workloads/libraries.c',
        ...inFolder('lib/lz4', 'lz4_compress lz4hc_compress lz4_decompress'),
        ...inFolder('lib/zlib_deflate', 'deflate deftree'),
        ...inFolder('lib/zlib_inflate', 'inflate inffast inftrees'),
        ...inFolder('lib/crypto', 'chacha curve25519-hacl64 poly1305-donna64 sha256 aes'),
        'crypto/ecc.c',
        'lib/maple_tree.c',
      ],
    },
    // The kernel has these symbols and tracepoints already.
    flags: ['-D__DISABLE_EXPORTS', '-DNOTRACE'],
    needs: [],
    packages: [],
  },
  qdiscs: {
    isShipped: true,
    modules: Object.fromEntries(
      ['sch_htb', 'sch_hfsc', 'sch_qfq', 'sch_sfq', 'sch_cake', 'cls_u32'].map((name) => [
        name,
        [`net/sched/${name}.c`],
      ]),
    ),
    needs: ['dummy'],
    packages: ['iproute2'],
  },
  nftables: {
    isHeldOut: true,
    isShipped: true,
    modules: {
      nf_tables: inFolder(
        'net/netfilter',
        'nf_tables_core nf_tables_api nft_chain_filter nf_tables_trace nft_immediate nft_cmp nft_range nft_bitwise ' +
          'nft_byteorder nft_payload nft_lookup nft_dynset nft_meta nft_rt nft_exthdr nft_last nft_counter nft_objref ' +
          'nft_inner nft_chain_route nf_tables_offload nft_set_hash nft_set_bitmap nft_set_rbtree nft_set_pipapo ' +
          'nft_set_pipapo_avx2 nft_ct_fast',
      ),
    },
    needs: ['dummy', 'nfnetlink', 'libcrc32c'],
    packages: ['iproute2', 'nftables'],
  },
};
