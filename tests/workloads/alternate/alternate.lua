-- Each program in this folder works and sleeps in turn, for ever, and says when it has begun.
local ffi = require("ffi")
ffi.cdef("int usleep(unsigned)")

local function alternate()
    local sum = 0
    for i = 1, 200000 do sum = sum + i % 7 end
    ffi.C.usleep(50000)
    return sum
end

io.open("lua.ready", "w"):close()
while true do alternate() end
