<?php
// run() spends three quarters of its time under heavy(), and the rest under light().
namespace Demo;

class Work
{
    public static function burn(int $rounds): int
    {
        $sum = 0;
        for ($i = 0; $i < $rounds; $i++) $sum = ($sum * 31 + $i) % 1000003; // the hot line
        return $sum;
    }

    public function heavy(int $rounds): int
    {
        return self::burn(3 * $rounds) + 1;
    }

    public function light(int $rounds): int
    {
        return self::burn($rounds) + 1;
    }
}

function run(int $rounds): int
{
    $work = new Work();
    $sum = $work->heavy($rounds);
    return $sum + $work->light($rounds);
}
