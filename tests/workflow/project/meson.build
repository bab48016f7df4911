project('grid', 'c', default_options: ['buildtype=debugoptimized'])
executable('app', 'main.c', link_with: shared_library('grid', 'grid.c'))
