-- usage: kinds.lua. Sleeps once, allocates, and faults pages in, each in a function of its own.
local ffi = require("ffi")
ffi.cdef("int usleep(int); void *malloc(size_t);")

local function doze()
    ffi.C.usleep(400000)
end

local function hoard()
    for _ = 1, 40 do
        ffi.fill(ffi.C.malloc(300000), 300000)
        ffi.C.usleep(5000)
    end
end

doze()
hoard()
