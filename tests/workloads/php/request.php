<?php
// Each request compiles a function of another name, which gets the address of the last.
require __DIR__ . '/split.php';

function odd($name)
{
    $name();
}

function even($name)
{
    $name();
}

$caller = random_int(0, 1) ? 'odd' : 'even';
$name = sprintf('%.3s_%06d', $caller, random_int(0, 999999));
eval("function $name() { Demo\\run(100000); }");
$caller($name);
