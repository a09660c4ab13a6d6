<?php
function alternate()
{
    for ($sum = $i = 0; $i < 100000; $i++) {
        $sum += $i % 7;
    }
    usleep(50000);
}

touch("php.ready");
while (true) {
    alternate();
}
