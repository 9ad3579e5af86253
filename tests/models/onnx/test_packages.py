"""Packages that are written for ONNX Runtime give their own answers on InferenceSession."""

import pickle

import numpy as np
import pytest
from support import run_python

pytestmark = pytest.mark.ci("packages that use ONNX Runtime, and a download")

PORT = "import glbackend, onnxruntime; onnxruntime.InferenceSession = glbackend.InferenceSession"
READ = """
from PIL import Image, ImageDraw, ImageFont
from rapidocr_onnxruntime import RapidOCR

picture, font = Image.new("RGB", (320, 128), "white"), ImageFont.load_default(28)
ImageDraw.Draw(picture).text((12, 16), "Shaders read\\n42 words", "black", font, spacing=24)
reader = RapidOCR(det_limit_side_len=128)
answer, session = reader(picture)[0], reader.text_det.infer.session
"""
SPEAK = """
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + e) for e in ("", ".json")))
(chunk,) = voice.synthesize("Hello world.", SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0))
answer, session = chunk.audio_float_array, voice.session
"""
REPORT = (
    "import pickle; open('answer', 'wb').write(pickle.dumps((answer, session.get_providers())))"
)


def answers(script, folder):
    """Ours and ONNX Runtime's. Each has a process, since packages bind the class at import."""
    for port in (PORT, ""):
        done = run_python("-c", "\n".join([port, script, REPORT]), cwd=folder, timeout=600)
        assert done.returncode == 0, done.stderr
        answer, providers = pickle.loads((folder / "answer").read_bytes())
        assert ("GLBackendExecutionProvider" in providers) == bool(port)
        yield answer


def test_rapidocr_reads_the_same_text(tmp_path):
    ours, theirs = (list(zip(*lines, strict=True)) for lines in answers(READ, tmp_path))
    assert ours[1] == theirs[1] and "Shaders" in ours[1][0]
    np.testing.assert_array_equal(ours[0], theirs[0])  # the boxes
    np.testing.assert_allclose(ours[2], theirs[2], atol=1e-3)


def test_piper_speaks_the_same_waveform(tmp_path):
    ours, theirs = answers(SPEAK, tmp_path)
    assert len(theirs) > 10_000
    np.testing.assert_allclose(ours, theirs, atol=2e-3)
