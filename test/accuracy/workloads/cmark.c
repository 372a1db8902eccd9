/* Parses a Markdown file with GitHub's extensions, and renders it in every format. */
#include <string.h>
#include "cmark-gfm-core-extensions.h"
#include "cmark-gfm.h"
#include "input.h"

static const char extras[] =
	"\n\nTitle\n===\n\n> quoted *text* with __bold__, ~~struck~~ and `code` -- \"smart\"...\n> 1. one\n>    - [x] two\n\n"
	"| a | b |\n|:--|--:|\n| 1 \\| 2 | www.example.org |\n\n<div>\nblock\n</div>\n\n***\n\n    indented\n\n"
	"[ref]: /url 'title'\n[^note]: A note.\n\n![image][ref] [^note] <b>tag</b> <me@example.org> &amp; &#233; caf\xc3\xa9  \nend\n";

int main(int argc, char **argv)
{
	static const char *const extensions[] = { "table", "strikethrough", "autolink", "tagfilter", "tasklist" };
	const int options = CMARK_OPT_SMART | CMARK_OPT_FOOTNOTES | CMARK_OPT_VALIDATE_UTF8;
	size_t size;
	char *text = read_input(argv[argc - 1], 50000, &size);
	cmark_parser *parser = cmark_parser_new(options);
	cmark_node *document;

	cmark_gfm_core_extensions_ensure_registered();
	for (unsigned index = 0; index < sizeof(extensions) / sizeof(*extensions); index++)
		cmark_parser_attach_syntax_extension(parser, cmark_find_syntax_extension(extensions[index]));
	cmark_parser_feed(parser, text, size);
	for (int round = 0; round < 3; round++)
		cmark_parser_feed(parser, extras, strlen(extras));
	document = cmark_parser_finish(parser);
	printf("%zu\n", strlen(cmark_render_html(document, options, cmark_parser_get_syntax_extensions(parser))));
	printf("%zu\n", strlen(cmark_render_xml(document, options)));
	printf("%zu\n", strlen(cmark_render_man(document, options, 72)));
	printf("%zu\n", strlen(cmark_render_latex(document, options, 72)));
	printf("%zu\n", strlen(cmark_render_commonmark(document, options, 72)));
	printf("%zu\n", strlen(cmark_render_plaintext(document, options, 72)));
	cmark_node_free(document);
	cmark_parser_free(parser);
	return 0;
}
