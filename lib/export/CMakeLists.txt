smolder_module(export USES render)
