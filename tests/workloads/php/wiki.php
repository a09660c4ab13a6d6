<?php
// Serves DokuWiki from $_SERVER['WIKI'], with a slow handler added to one of its events.
require __DIR__ . '/split.php';

function slow_handler()
{
    Demo\run(1000000);
}

define('DOKU_INC', $_SERVER['WIKI'] . '/usr/share/dokuwiki/');
define('DOKU_CONF', $_SERVER['SETTINGS'] . '/');
require DOKU_INC . 'inc/init.php';
$EVENT_HANDLER->register_hook('TPL_CONTENT_DISPLAY', 'BEFORE', null, 'slow_handler');
require DOKU_INC . 'doku.php';
