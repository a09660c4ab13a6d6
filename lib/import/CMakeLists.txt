smolder_module(import USES profile pprof store elf symbolize PACKAGES zlib)
