from torchconform.builds.dispatch import thorough_dispatches


def environments(capability, limit_onednn):
    dispatches = thorough_dispatches(capability, limit_onednn)
    return [each.environment for each in dispatches if each.environment]


def test_onednn_is_held_to_avx2_along_with_torch():
    assert environments("AVX512", limit_onednn=True) == [
        {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"},
        {"ATEN_CPU_CAPABILITY": "default"},
    ]


def test_onednn_is_left_alone_for_a_release_that_would_then_refuse_bfloat16():
    assert environments("AVX512", limit_onednn=False) == [
        {"ATEN_CPU_CAPABILITY": "avx2"},
        {"ATEN_CPU_CAPABILITY": "default"},
    ]
