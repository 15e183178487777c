from pymiopen._explorer.reports import plots
from pymiopen._explorer.reports.plots import Point, best_trade_offs


def test_the_best_trade_offs():
    points = [
        Point("slow", 0, 9),
        Point("lean", 0, 5),
        Point("fast", 100, 1),
        Point("beaten", 200, 2),
        Point("absent", 50, 0.5, False),
    ]
    assert [point.label for point in best_trade_offs(points)] == ["lean", "fast"]


def test_labels_do_not_overlap():
    points = [
        plots.Point(f"ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC{at}", at % 2 << 20, 1 + at / 100) for at in range(9)
    ]
    figure = plots.draw([*points, plots.Point("slow", 0, 1000)], "", "ms")
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].texts if label.get_text()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 10
