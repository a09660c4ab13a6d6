smolder_module(import USES profile elf symbolize PACKAGES zlib)
