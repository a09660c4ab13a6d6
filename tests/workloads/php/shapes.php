<?php
// usage: php shapes.php SHAPE MILLISECONDS. Repeats the function SHAPE for that much CPU time.
require __DIR__ . '/split.php';

function cpu_milliseconds(): float
{
    $use = getrusage();
    return ($use['ru_utime.tv_sec'] + $use['ru_stime.tv_sec']) * 1e3
        + ($use['ru_utime.tv_usec'] + $use['ru_stime.tv_usec']) / 1e3;
}

function work()
{
    return Demo\run(mt_rand(20000, 60000));
}

function plain()
{
    for ($i = 0; $i < 40; $i++) work();
}

function compare($left, $right)
{
    work();
    return $left <=> $right;
}

function replace($match)
{
    $pair = [2, 1];
    usort($pair, 'compare');
    return '';
}

function through_c()
{
    preg_replace_callback('/a/', 'replace', 'a');
}

function producer()
{
    yield work();
    yield work();
}

function relay()
{
    yield from producer();
}

function outer_relay()
{
    yield from relay();
}

function generators()
{
    foreach (outer_relay() as $unused);
}

function in_fiber()
{
    Fiber::suspend();
    work();
}

function fibers()
{
    $fiber = new Fiber('in_fiber');
    $fiber->start();
    $fiber->resume();
}

class Magic
{
    public function __call($name, $arguments)
    {
        return $this->missing;
    }

    public function __get($name)
    {
        new Mortal();
    }
}

class Mortal
{
    public function __destruct()
    {
        work();
    }
}

function magic()
{
    (new Magic())->anything();
}

function closures()
{
    $closure = function () {
        (new class {
            public function method()
            {
                work();
            }
        })->method();
    };
    $closure();
}

function patterns()
{
    preg_match('/(a|b|ab)*?\d\d/', str_repeat('ab', 10) . '1');
}

function digests()
{
    md5(str_repeat('a', 1000000));
}

function descend($depth)
{
    $depth ? descend($depth - 1) : work();
}

function deep()
{
    descend(500);
}

function too_deep()
{
    descend(2000);
}

function fail($number)
{
    throw new Exception("$number");
}

function tiny($number)
{
    return $number + 1;
}

function busy_calls()
{
    for ($i = 0; $i < 1000; $i++) {
        array_map('tiny', [1, 2]);
        tiny($i);
        try {
            fail($i);
        } catch (Exception) {
        }
    }
}

// Each of these compiles code and frees it, so the two take turns at the same addresses.
function odd()
{
    eval('(new class { function aaa() { (function () { Demo\Work::burn(3000); })(); } })->aaa();');
}

function even()
{
    eval('(new class { function bbb() { (function () { Demo\Work::burn(3000); })(); } })->bbb();');
}

function churn()
{
    odd();
    even();
}

function naps()
{
    usleep(5000);
    work();
}

function allocates()
{
    str_repeat('a', random_int(4000000, 5000000));
}

for ($end = cpu_milliseconds() + $argv[2]; cpu_milliseconds() < $end;) {
    $argv[1]();
}
