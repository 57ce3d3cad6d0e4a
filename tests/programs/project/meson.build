project('app', 'c')
machine = shared_library('machine', 'branchy.c', c_args: ['-Dmain=run_machine', '-Wno-return-type'])
executable('app', 'main.c', link_with: machine)
