project('adopter', 'c', 'cpp', default_options: ['cpp_std=c++17'])

foreach name, source : {'indirect': 'indirect.c', 'pooled': 'pooled.cpp'}
  executable(name + '-shared', source, dependencies: dependency('opnew'))
  executable(name + '-archive', source, dependencies: dependency('opnew-static'))
endforeach
