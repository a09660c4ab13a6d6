-- usage: luajit shapes.lua SHAPE MILLISECONDS
-- Spends that much CPU time in one shape of stack.
package.path = arg[0]:gsub("shapes.lua$", "?.lua;") .. package.path
local split = require("split")
local ffi = require("ffi")
local shapes = {}

local function work()
    return split.run(50000) + 1
end

function shapes.plain()
    work()
end

local function producer()
    while true do
        work()
        coroutine.yield()
    end
end

local function relay()
    local inner = coroutine.create(producer)
    while coroutine.resume(inner) do
        coroutine.yield()
    end
end

local resume_relay = coroutine.wrap(relay)

function shapes.coroutines()
    resume_relay()
end

local function variadic(...)
    return work() + select("#", ...)
end

local proxy = setmetatable({}, {__index = function() return variadic(1, 2, 3) + 1 end})

local function guarded()
    error(proxy.missing)
end

local function forward()
    return guarded()
end

function shapes.indirect()
    pcall(forward)
end

local function replace()
    return work() + 1
end

ffi.cdef("void qsort(void *items, size_t count, size_t size, int (*compare)(void *, void *));")

local function compare()
    string.gsub("x", "x", replace)
    return 0
end

local callback, pair = ffi.cast("int (*)(void *, void *)", compare), ffi.new("int[2]")

function shapes.through_c()
    ffi.C.qsort(pair, 2, 4, callback)
end
jit.off(shapes.through_c)

local function sines()
    local sum = 0
    for i = 1, 30000 do
        sum = sum + math.sin(i)
    end
    return sum
end

local function allocate()
    return {{}, {}}
end

-- The interpreter leaves its state in allocate(), and does not update it for math.sin.
function shapes.helper()
    allocate()
    sines()
end

local cells = {}

-- Each store makes the compiler take a snapshot at the next test.
local function inlined(i)
    cells[1] = i
    if i < 0 then return 0 end
    local value = math.sin(i) + math.cos(i) + math.tan(i)
    cells[2] = value
    if value > 1e300 then return 0 end
    return value
end

function shapes.inlining()
    for i = 1, 30000 do
        cells[3] = inlined(i)
    end
end

local function fibonacci(n)
    return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

function shapes.recursion()
    fibonacci(25)
end

local function descend(depth)
    return (depth > 0 and descend(depth - 1) or work()) + 1
end

function shapes.deep()
    descend(900)
end

function shapes.too_deep()
    descend(1500)
end

-- Each chunk is likely to get the addresses of the one before. Its name says who calls it.
local function run_fresh(name)
    local source = "local function %s() local s = 0 for i = 1, 1e6 do s = s + i %% 7 end end %s() %s()"
    loadstring(source:format(name, name, name), "=" .. name)()
    jit.flush()
    collectgarbage()
end

local function odd()
    run_fresh("aaa")
end

local function even()
    run_fresh("bbb")
end

function shapes.churn()
    odd()
    even()
    work()
end

-- Fills the debug data of a function with noise, and points its lists to odd places.
local function damage(victim)
    local closure = ffi.cast("uint8_t **", tonumber(("%p"):format(victim)))
    local words = ffi.cast("uint8_t **", closure[4] - 104)
    local debug_data, size = words[10], ffi.cast("uint32_t *", words)[14]
    for i = 0, size - (debug_data - ffi.cast("uint8_t *", words)) - 1 do
        debug_data[i] = math.random(0, 255)
    end
    words[11] = debug_data + math.random(-4000, 40)
    words[12] = debug_data + math.random(-40, 4000)
end

local victims = {}

function shapes.damaged()
    local source = "local up = ... return function(f) local function a() return up end return f() + 1, a end"
    local victim = loadstring(source, "=victim")(victims)
    victims[#victims + 1] = victim
    damage(victim)
    victim(work)
end

local shape = shapes[arg[1]]
while os.clock() < arg[2] / 1000 do
    shape()
end
