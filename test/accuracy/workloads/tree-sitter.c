/* Parses a C file with tree-sitter, damages it, parses it again incrementally, and queries the tree. */
#include <string.h>
#include "input.h"
#include "tree_sitter/api.h"

const TSLanguage *tree_sitter_c(void);

static const char patterns[] =
	"(call_expression function: (identifier) @name arguments: (argument_list . (_) @first))"
	"[(if_statement) (while_statement)] @branch ((comment)+ @text (#match? @text \"the\"))";

int main(int argc, char **argv)
{
	size_t size;
	char *text = read_input(argv[argc - 1], 12000, &size);
	TSParser *parser = ts_parser_new();
	TSQueryCursor *cursor = ts_query_cursor_new();
	TSInputEdit edit = { 6000, 6003, 6003, { 200, 0 }, { 200, 3 }, { 200, 3 } };
	uint32_t count, captures = 0;
	TSQueryError error;
	TSQueryMatch match;
	TSTree *before, *after;
	TSQuery *query;
	TSNode node;

	ts_parser_set_language(parser, tree_sitter_c());
	before = ts_parser_parse_string(parser, NULL, text, size);
	memcpy(text + edit.start_byte, "}(;", 3);
	ts_tree_edit(before, &edit);
	after = ts_parser_parse_string(parser, before, text, size);
	free(ts_tree_get_changed_ranges(before, after, &count));
	printf("%u %zu\n", count, strlen(ts_node_string(ts_tree_root_node(after))));
	for (uint32_t byte = 0; byte < size; byte += 500) {
		node = ts_node_named_descendant_for_byte_range(ts_tree_root_node(after), byte, byte + 1);
		printf("%s %d %d %d\n", ts_node_type(node), ts_node_is_null(ts_node_parent(node)),
		       ts_node_is_null(ts_node_child(node, 0)), byte && ts_node_is_null(ts_node_next_sibling(node)));
	}
	query = ts_query_new(tree_sitter_c(), patterns, strlen(patterns), &count, &error);
	if (!query)
		return 1;
	ts_query_cursor_exec(cursor, query, ts_tree_root_node(after));
	while (ts_query_cursor_next_capture(cursor, &match, &count))
		captures++;
	printf("%u\n", captures);
	ts_query_cursor_delete(cursor);
	ts_query_delete(query);
	ts_tree_delete(before);
	ts_tree_delete(after);
	ts_parser_delete(parser);
	return 0;
}
