from tests.support import chart_gallery as gallery
from tests.support.rendering import render_chart


def test_network_shows_node_names_and_edge_labels():
    network = gallery.build_example_network(4)
    text = "".join(render_chart(network))
    assert all(node.name in text and node.detail in text for node in network.nodes)
    assert all(edge.label in text for edge in network.edges)


def test_network_that_does_not_fit_becomes_an_edge_list():
    assert "→" in "".join(render_chart(gallery.build_example_network(12), width=22, height=8))
