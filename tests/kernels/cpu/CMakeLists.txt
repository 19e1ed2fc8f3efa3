oomlab_test(cpu USES oomlab_cpu_objects)
add_dependencies(test_cpu oomlab_cpu)
