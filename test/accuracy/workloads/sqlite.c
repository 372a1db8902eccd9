/* Drives SQLite through most of its SQL, in memory and with a fixed seed, and prints a checksum of the rows. */
#include <stdio.h>
#include "sqlite3.h"

static const char *const statements[] = {
	"PRAGMA foreign_keys=ON; PRAGMA page_size=1024; PRAGMA auto_vacuum=FULL",
	"CREATE TABLE team(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE COLLATE NOCASE)",
	"CREATE TABLE item(id INTEGER PRIMARY KEY, team INT REFERENCES team ON DELETE CASCADE, label TEXT NOT NULL,"
	" price REAL CHECK(price >= 0), data BLOB, twice AS (price * 2))",
	"CREATE TABLE tag(item INT, word TEXT, PRIMARY KEY(item, word)) WITHOUT ROWID",
	"CREATE TABLE history(item INT, what TEXT DEFAULT 'changed')",
	"CREATE TRIGGER changed AFTER UPDATE OF price ON item WHEN new.id % 7 = 0"
	" BEGIN INSERT INTO history(item) VALUES(old.id); END",
	"BEGIN",
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)"
	" INSERT INTO team(name) SELECT 'team ' || i FROM n",
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 700)"
	" INSERT INTO item(team, label, price, data)"
	" SELECT 1 + i % 20, printf('%s-%05d', char(97 + i % 26), i * 7919 % 1000), i * 37 % 101 / 4.0,"
	" zeroblob(i % 50 * i % 1900) FROM n",
	"INSERT INTO tag SELECT id, substr(label, 1, 1) FROM item UNION SELECT id, upper(label) FROM item WHERE id % 3 = 0",
	"COMMIT",
	"CREATE INDEX by_team ON item(team, price DESC); CREATE INDEX by_label ON item(lower(label)) WHERE price > 3",
	"ANALYZE",
	"CREATE VIEW totals AS SELECT team, count(*) n, sum(price) total, max(label) last FROM item GROUP BY team",
	"SELECT name, n, total FROM team JOIN totals ON id = totals.team WHERE n > 2 ORDER BY total DESC, name LIMIT 9",
	"SELECT t.name, count(DISTINCT i.price), avg(i.price) FROM team t LEFT JOIN item i ON i.team = t.id AND i.price > 9"
	" GROUP BY 1 HAVING count(*) > 1",
	"SELECT label FROM item WHERE team IN (1, 3, 5) AND price BETWEEN 2 AND 9 OR id IN (SELECT item FROM tag WHERE word = 'c')",
	"SELECT id FROM item a WHERE EXISTS (SELECT 1 FROM item b WHERE b.team = a.team AND b.price > a.price + 24)",
	"SELECT id, rank() OVER w, sum(price) OVER (w ROWS 2 PRECEDING), lag(label) OVER w FROM item WHERE id < 200"
	" WINDOW w AS (PARTITION BY team ORDER BY price)",
	"SELECT label FROM item WHERE label LIKE 'a%1_' OR label GLOB '[b-d]*7' EXCEPT SELECT word FROM tag ORDER BY 1",
	"SELECT team FROM item INTERSECT SELECT id FROM team WHERE name > 'TEAM 15'",
	"SELECT * FROM (SELECT id, CASE WHEN price > 9 THEN 'dear' ELSE CAST(price AS INT) END c FROM item) WHERE c = 3",
	"SELECT (team, price) < (3, 4.5), coalesce(nullif(team, 2), -1), round(price / 3, 2), hex(label), trim(label, 'a-'),"
	" replace(label, '0', 'oo'), instr(label, '7'), quote(price), typeof(data), length(data) FROM item WHERE id < 60",
	"SELECT group_concat(word, ';') FROM tag RIGHT JOIN history USING (item)",
	"SELECT date('2020-02-29', '+' || id || ' days'), strftime('%j %H:%M', id * 100000, 'unixepoch') FROM team",
	"SELECT json_group_array(json_object('id', id, 'label', label, 'list', json_array(price, NULL))) FROM item WHERE id < 40",
	"SELECT key, value, json_set('{\"a\":[1,2,{\"b\":3.5}]}', '$.a[2].c', value) ->> '$.a[2]'"
	" FROM json_each('{\"x\":1,\"y\":[true,\"\\u00e9\"],\"z\":null}')",
	"UPDATE item SET price = price + 1, label = label || 'x' WHERE id % 2 = 0 RETURNING id",
	"UPDATE item SET price = total / n FROM totals WHERE totals.team = item.team AND item.id < 30",
	"INSERT INTO team(name) VALUES('TEAM 3'), ('new') ON CONFLICT(name) DO UPDATE SET name = name || '!'",
	"SAVEPOINT s; DELETE FROM item WHERE id > 300; ROLLBACK TO s; RELEASE s",
	"REPLACE INTO tag VALUES(1, 'b'), (2, 'z'); DELETE FROM team WHERE id % 4 = 0",
	"ALTER TABLE history ADD COLUMN note TEXT; ALTER TABLE history RENAME COLUMN what TO kind; ALTER TABLE tag RENAME TO tags",
	"CREATE TABLE copy AS SELECT * FROM item; DELETE FROM copy; DROP TABLE copy; DROP INDEX by_label; REINDEX",
	"EXPLAIN QUERY PLAN SELECT * FROM item, tags, history WHERE item.id = tags.item AND history.item = item.team",
	"PRAGMA integrity_check; PRAGMA table_info(item); PRAGMA foreign_key_check; VACUUM",
};

static int add_row(void *checksum, int columns, char **values, char **names)
{
	unsigned *sum = checksum;

	(void)names;
	for (int column = 0; column < columns; column++)
		for (const char *text = values[column]; text && *text; text++)
			*sum = *sum * 31 + (unsigned char)*text;
	return 0;
}

int main(void)
{
	unsigned checksum = 0;
	sqlite3 *database;

	sqlite3_test_control(SQLITE_TESTCTRL_PRNG_SEED, 1, NULL);
	if (sqlite3_open(":memory:", &database) != SQLITE_OK)
		return 1;
	for (unsigned index = 0; index < sizeof(statements) / sizeof(*statements); index++) {
		if (sqlite3_exec(database, statements[index], add_row, &checksum, NULL) != SQLITE_OK) {
			fprintf(stderr, "%s: %s\n", statements[index], sqlite3_errmsg(database));
			return 1;
		}
	}
	printf("%08x\n", checksum);
	return sqlite3_close(database);
}
