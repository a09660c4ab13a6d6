-- A module whose run() spends three quarters of its time in heavy() and one quarter in light().
local split = {}

local function burn(rounds)
    local sum = 0
    for i = 1, rounds do
        sum = (sum * 31 + i) % 1000003
    end
    return sum
end

local function heavy(rounds)
    return burn(3 * rounds) + 1
end

local function light(rounds)
    return burn(rounds) + 1
end

-- The lengths vary, so that a round cannot keep step with the sampling timer.
function split.run(rounds)
    rounds = math.random(rounds)
    return heavy(rounds) + light(rounds)
end

return split
