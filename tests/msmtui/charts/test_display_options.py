import subprocess
import sys

from msmtui.charts.display_options import DisplayOptions


def test_ascii_glyph_set_transliterates_notation():
    assert DisplayOptions(glyphs="ascii").sanitize_text("λ₂ → 10⁻³ ± ΔG, 5 µs") == "lambda2 -> 10^-3 +/- Delta G, 5 us"


def test_module_does_not_import_numpy():
    code = "import sys, msmtui.charts.display_options; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
