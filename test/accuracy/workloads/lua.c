/* Compiles and runs a Lua script that uses most of the language and its libraries, then dumps and reloads it. */
#include <stdio.h>
#include "lauxlib.h"
#include "lualib.h"

/* No table has a key that is an address, since the order of its slots would differ between builds. */
static const char script[] =
	"local function work(rounds, ...)\n"
	"  local words, index, total = {}, {}, select('#', ...)\n"
	"  for i = 1, rounds do\n"
	"    local word = string.format('%s-%04d-%5.2f-%q', ('ab'):rep(i % 5), i * 37 % 1001, i / 7, 'x\\n')\n"
	"    words[#words + 1] = word\n"
	"    index[word], index[i + 0.5], index[-i] = i, i // 3, i << 2 | 1\n"
	"    if i % 3 == 0 and not (i > 90 or i == 12) then goto skip end\n"
	"    total = total + #word:upper():reverse() + (tonumber('0x' .. i) or 0) + math.floor(i ^ 0.5) % 7\n"
	"    ::skip::\n"
	"  end\n"
	"  table.sort(words, function(a, b) return a > b end)\n"
	"  table.insert(words, 2, 'second') table.remove(words, 1)\n"
	"  local text = table.concat(words, ' ')\n"
	"  for a, b in text:gmatch('(%a+)%-(%d+)') do total = total + #a + math.tointeger(b + 0) end\n"
	"  total = total + #text:gsub('%f[%d]%d-0', '<%0>') + #text:gsub('%b\"\"', string.lower) + text:find('ab', 1, true)\n"
	"  for key, value in pairs(index) do if type(key) == 'string' then total = total + value end end\n"
	"  local Point = {} Point.__index = Point\n"
	"  function Point.new(x) return setmetatable({ x = x, 1, 2, [3] = 4 }, Point) end\n"
	"  function Point:__add(other) return Point.new(self.x + other.x) end\n"
	"  Point.__lt = function(a, b) return a.x < b.x end\n"
	"  Point.__concat = function(a, b) return tostring(a.x) .. b end\n"
	"  Point.__close = function() total = total + 1 end\n"
	"  Point.__gc = function() end\n"
	"  local sum, weak = Point.new(0), setmetatable({}, { __mode = 'v' })\n"
	"  repeat local step <close> = Point.new(3) sum = sum + step weak[sum.x] = step until Point.new(200) < sum\n"
	"  local next = coroutine.wrap(function() for i = 10, 1, -1 do pcall(coroutine.yield, i) end end)\n"
	"  while true do local got = next() total = total + got if got == 1 then break end end\n"
	"  for _, bad in ipairs { function() return sum.y.z end, function() return #total end, function() error {} end } do\n"
	"    total = total + #select(2, xpcall(bad, function() return debug.traceback('failed') end))\n"
	"  end\n"
	"  total = total + string.unpack('<i4z', string.pack('<i4z', 77, 'packed')) + utf8.len(utf8.char(233, 8364))\n"
	"  collectgarbage()\n"
	"  return total .. (sum .. [[ long ]]) --[==[ comment ]==]\n"
	"end\n"
	"local first = work(300, 1, nil)\n"
	"collectgarbage('generational')\n"
	"return first .. load(string.dump(work))(200) .. select(2, load('x = = 1'))\n";

int main(void)
{
	lua_State *state = luaL_newstate();
	int status;

	luaL_openlibs(state);
	status = luaL_dostring(state, script);
	puts(lua_tostring(state, -1));
	lua_close(state);
	return status;
}
