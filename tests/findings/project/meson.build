project('mistakes')

program = find_program('mistakes')
foreach case : ['clean', 'twice', 'leak']
  test(case, program, args: case)
endforeach
