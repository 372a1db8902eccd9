/* Compresses a file with each of zstd's strategies, in one step and as a stream, and checks the round trip. */
#include <string.h>
#include "input.h"
#include "zstd.h"

enum { LIMIT = 140000, PREFIX = 4000 };
static char packed[2 * LIMIT], unpacked[LIMIT];

int main(int argc, char **argv)
{
	static const int levels[] = { -1, 1, 3, 5, 7, 9, 13, 16, 19 };
	size_t whole;
	char *text = read_input(argv[argc - 1], LIMIT, &whole);
	ZSTD_CCtx *packer = ZSTD_createCCtx();
	ZSTD_DCtx *unpacker = ZSTD_createDCtx();

	for (unsigned round = 0; round < sizeof(levels) / sizeof(*levels); round++) {
		size_t size = levels[round] < 5 ? whole : whole / 8;
		ZSTD_inBuffer input = { text, size / 2, 0 };
		ZSTD_outBuffer output = { packed, sizeof(packed), 0 };

		ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, levels[round]);
		ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, round % 2);
		ZSTD_CCtx_setParameter(packer, ZSTD_c_windowLog, 17);
		if (round % 3 == 1) {
			ZSTD_CCtx_refPrefix(packer, text + whole - PREFIX, PREFIX);
			ZSTD_DCtx_refPrefix(unpacker, text + whole - PREFIX, PREFIX);
		}
		if (round % 2)
			ZSTD_compressStream2(packer, &output, &input, ZSTD_e_flush);
		input.size = size;
		if (ZSTD_compressStream2(packer, &output, &input, ZSTD_e_end) != 0)
			return 1;
		if (ZSTD_decompressDCtx(unpacker, unpacked, LIMIT, packed, output.pos) != size || memcmp(text, unpacked, size))
			return 1;
		printf("level %d: %zu bytes\n", levels[round], output.pos);
	}
	ZSTD_freeCCtx(packer);
	ZSTD_freeDCtx(unpacker);
	return 0;
}
