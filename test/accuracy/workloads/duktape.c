/* Runs a script in Duktape. It takes seeds from addresses and the clock, so both are fixed here. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include "duktape.h"

static const char script[] =
	"var out = [];"
	"function Shape(n) { this.n = n; this.name = 'shape' + n; }"
	"Shape.prototype.area = function () { return this.n * this.n / 3; };"
	"function counter() { var n = 0; return function () { return n += arguments.length + 1; }; }"
	"function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
	"var next = counter(), shapes = [], table = {};"
	"for (var i = 0; i < 150; i++) { shapes.push(new Shape(i * 7919 % 101)); table['k' + i % 70] = next(i) << 2 ^ i; }"
	"shapes.sort(function (a, b) { return a.area() - b.area(); });"
	"for (var key in table) { if (table[key] % 3 == 0) delete table[key]; else out.push(key); }"
	"out.push(fib(12), shapes.map(function (s) { return s.area().toFixed(2); }).filter(isFinite).slice(3, 40).join());"
	"var text = JSON.stringify({ shapes: shapes.slice(0, 30), table: table, s: 'caf\\u00e9\\n' }, null, 2);"
	"out.push(Object.keys(JSON.parse(text).table).reverse().concat([1, 2]).splice(2, 9).indexOf('k5'));"
	"out.push(text.replace(/\"(\\w+)\": (\\d{2,}|[a-f]+?)/gi, '$2=$1').split(/\\s+/).length, text.toUpperCase().charCodeAt(99));"
	"for (i = 0; i < 30; i++) { try { switch (i % 4) { case 0: throw new RangeError('r' + i); case 1: null.x; case 2: continue;"
	" default: out.push(typeof i, parseFloat(i + '.5e2'), (i * 1e21).toString(), parseInt('z' + i, 36)); } }"
	" catch (e) { out.push(e instanceof RangeError, e.message); } finally { next(); } }"
	"var o = Object.create({ base: 1 }, { v: { get: function () { return this.base + 1; }, enumerable: true } });"
	"with (o) { out.push(v, eval('base + v * 2')); } Object.freeze(o); out.push('v' in o, fib.bind(null, 5)(), fib.apply(null, [6]));"
	"var proxy = new Proxy({}, { get: function (t, k) { return k; } }); out.push(proxy.abc, encodeURIComponent(text.substr(0, 99)));"
	"var bytes = new Uint8Array(64); for (i = 0; i < 64; i++) bytes[i] = i * i; out.push(new DataView(bytes.buffer).getFloat32(8));"
	"out.push(Duktape.enc('base64', bytes), Duktape.dec('hex', 'c0ffee').length, CBOR.decode(CBOR.encode(table)).k1);"
	"out.push(new Date(Date.UTC(2020, 1, 29, 3)).toISOString(), Date.parse('2001-02-03T04:05:06Z'), Math.max(1, Math.pow(2, 9)));"
	"var thread = new Duktape.Thread(function (n) { for (;;) n += Duktape.Thread.yield(n); });"
	"(function () { for (var j = 0; j < 5; j++) out.push(Duktape.Thread.resume(thread, j)); })();"
	"var cycle = { self: null }; cycle.self = cycle; Duktape.fin(cycle, next); cycle = null; Duktape.gc();"
	"out.join('|');";

static char *unused;

int gettimeofday(struct timeval *now, void *zone)
{
	(void)zone;
	*now = (struct timeval){ .tv_sec = 1000000000 };
	return 0;
}

static void *allocate(void *context, duk_size_t size)
{
	char *block = unused + 16;

	(void)context;
	memcpy(unused, &size, sizeof(size));
	unused = block + (size + 15) / 16 * 16;
	return block;
}

static void *reallocate(void *context, void *old, duk_size_t size)
{
	void *block = allocate(context, size);
	duk_size_t old_size;

	if (old) {
		memcpy(&old_size, (char *)old - 16, sizeof(old_size));
		memcpy(block, old, old_size < size ? old_size : size);
	}
	return block;
}

static void release(void *context, void *block)
{
	(void)context;
	(void)block;
}

int main(void)
{
	duk_context *context;
	int failed;

	unused = mmap((void *)0x200000000, 1 << 28, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (unused == MAP_FAILED)
		return 1;
	context = duk_create_heap(allocate, reallocate, release, NULL, NULL);
	failed = duk_peval_string(context, script);
	puts(duk_safe_to_string(context, -1));
	duk_destroy_heap(context);
	return failed;
}
