project('matrix', 'c', default_options: ['buildtype=debugoptimized', 'warning_level=3', 'werror=true', 'c_std=c99'])
executable('program', 'main.c', 'matrix.c', c_args: '-ffp-contract=off')
