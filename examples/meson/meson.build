project('visits', 'c')
visits_test = executable('visits_test', 'visits_test.c', dependencies: dependency('threads'))
test('one visitor', visits_test, env: {'VISITORS': '1'}, suite: 'quick')
test('two visitors', visits_test, env: {'VISITORS': '2'}, suite: 'threads', timeout: 10)
