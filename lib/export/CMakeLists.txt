smolder_module(export USES pprof store render)
