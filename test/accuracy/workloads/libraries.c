// SPDX-License-Identifier: GPL-2.0
/* Drives the kernel's compression, cryptography and maple tree code when its parameter `run` is written. */
#include <crypto/aes.h>
#include <crypto/chacha.h>
#include <crypto/curve25519.h>
#include <crypto/ecdh.h>
#include <crypto/internal/ecc.h>
#include <crypto/internal/poly1305.h>
#include <crypto/sha2.h>
#include <linux/lz4.h>
#include <linux/maple_tree.h>
#include <linux/module.h>
#include <linux/zlib.h>

#define SIZE 6000
static u8 text[SIZE], packed[2 * SIZE], unpacked[SIZE];
static u8 workspace[512 << 10] __aligned(64);
static u32 seed;

static u32 draw(u32 limit)
{
	seed = seed * 1103515245 + 12345;
	return (seed >> 8) % limit;
}

static void make_text(void)
{
	for (int at = 0; at < SIZE;) {
		int distance = at > 300 && draw(3) ? 1 + draw(draw(2) ? 300 : 9) : 0;

		for (int left = 1 + draw(draw(8) ? 12 : 90); left && at < SIZE; left--, at++)
			text[at] = distance ? text[at - distance] : 'a' + draw(1 + draw(40));
	}
}

static int zlib_round(int level)
{
	z_stream stream = { .next_in = text, .avail_in = SIZE, .next_out = packed, .avail_out = sizeof(packed) };
	int size;

	stream.workspace = workspace;
	zlib_deflateInit(&stream, level);
	zlib_deflate(&stream, Z_FINISH);
	size = stream.total_out;
	zlib_deflateEnd(&stream);
	stream = (z_stream){ .next_in = packed, .next_out = unpacked, .avail_out = SIZE, .workspace = workspace };
	zlib_inflateInit(&stream);
	for (; size > 0; size -= 400) {
		stream.avail_in = min(size, 400);
		zlib_inflate(&stream, Z_SYNC_FLUSH);
	}
	zlib_inflateEnd(&stream);
	return memcmp(text, unpacked, SIZE);
}

static int compress(void)
{
	int size = LZ4_compress_default(text, packed, SIZE, sizeof(packed), workspace);
	int wrong = LZ4_decompress_safe(packed, unpacked, size, SIZE) != SIZE;

	size = LZ4_compress_HC(text, packed, SIZE, sizeof(packed), 4, workspace);
	wrong |= LZ4_decompress_fast(packed, unpacked, SIZE) != size;
	LZ4_decompress_safe_partial(packed, unpacked, size, SIZE / 2, SIZE);
	return wrong || zlib_round(0) || zlib_round(1) || zlib_round(6);
}

static void encrypt(void)
{
	static const u8 base[CURVE25519_KEY_SIZE] = { 9 };
	static const u64 secret[3] = { 0x1234567800000000, 0x9abcdef, 77 };
	struct crypto_aes_ctx aes;
	struct poly1305_core_key key;
	struct poly1305_state mac;
	u32 state[16] = { 1, 2, 3 };
	u64 point[6];

	for (int size = 1; size < 400; size += 57) {
		sha256(text, size, packed);
		chacha_block_generic(state, packed, 20);
		aes_expandkey(&aes, text, 16 + 8 * (size % 3));
		aes_encrypt(&aes, packed, text);
		aes_decrypt(&aes, unpacked, packed);
		poly1305_core_setkey(&key, text);
		poly1305_core_init(&mac);
		poly1305_core_blocks(&mac, &key, text, 1 + size / 16, 1);
		poly1305_core_emit(&mac, state, packed);
	}
	curve25519_generic(packed, text, base);
	ecc_make_pub_key(ECC_CURVE_NIST_P192, 3, secret, point);
}

static void store_ranges(void)
{
	struct maple_tree tree;
	MA_STATE(cursor, &tree, 0, 0);
	unsigned long index = 0;
	void *entry;

	mt_init_flags(&tree, MT_FLAGS_ALLOC_RANGE);
	for (int round = 0; round < 260; round++) {
		unsigned long start = draw(20000);

		mtree_store_range(&tree, start, start + draw(round % 40 ? 30 : 3000), xa_mk_value(round), GFP_KERNEL);
		mtree_load(&tree, draw(20000));
		if (round % 5 == 0)
			mtree_erase(&tree, draw(20000));
		if (round % 20 == 0) {
			mtree_alloc_range(&tree, &start, xa_mk_value(1), 9, draw(9000), 30000, GFP_KERNEL);
			mtree_alloc_rrange(&tree, &start, xa_mk_value(2), 9, 0, 9000 + draw(9000), GFP_KERNEL);
		}
	}
	mtree_lock(&tree);
	mas_for_each(&cursor, entry, 15000)
		;
	while (mas_prev(&cursor, 100))
		;
	mtree_unlock(&tree);
	mt_for_each(&tree, entry, index, 12000)
		mtree_erase(&tree, index - 1);
	mtree_destroy(&tree);
}

static int run(const char *value, const struct kernel_param *parameter)
{
	seed = 1;
	make_text();
	encrypt();
	store_ranges();
	return compress() ? -EIO : 0;
}
module_param_call(run, run, NULL, NULL, 0200);

static int __init start(void)
{
	maple_tree_init();
	return 0;
}
module_init(start);

static void __exit stop(void)
{
}
module_exit(stop);
MODULE_DESCRIPTION("A workload for the accuracy benchmark");
MODULE_LICENSE("GPL");
