import numpy as np
import pytest
from scipy.sparse import csr_array

from phenomix import _kernel
from phenomix.models.tfidf import singular_vectors

RNG = np.random.default_rng(0)
SPARSE = csr_array(RNG.random((40, 30), np.float32) * (RNG.random((40, 30)) < 0.1))


@pytest.mark.parametrize("n_columns", [0, 1, 5, 8, 24, 25, 48, 49, 110])
def test_the_products_are_scipys_and_the_same_on_the_portable_path(n_columns, monkeypatch):
    right, left = (RNG.standard_normal((n, n_columns), np.float32) for n in (30, 40))

    def products():
        return (
            _kernel.product(SPARSE, right),
            _kernel.product_sums(SPARSE, right),
            _kernel.transposed_product(SPARSE, left),
        )

    exact = SPARSE @ right.astype(float)
    fastest, expected = products(), (exact, [exact.sum(axis=0), (exact**2).sum(axis=0)], SPARSE.T @ left)
    monkeypatch.setenv("PHENOMIX_VECTOR_PATH", "portable")
    for found, portable, wanted in zip(fastest, products(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
        np.testing.assert_array_equal(found, portable)


@pytest.mark.parametrize(("part", "value"), [("indices", 30), ("indices", -1), ("indptr", 10_000)])
def test_a_broken_matrix_is_refused(part, value):
    broken = SPARSE.copy()
    getattr(broken, part)[3] = value
    with pytest.raises(ValueError):
        _kernel.product(broken, np.ones((30, 2)))


def test_shapes_that_do_not_match_are_refused():
    for multiply, sparse in [
        (_kernel.product, SPARSE),
        (_kernel.transposed_product, SPARSE),
        (_kernel.product, SPARSE.T),
    ]:
        with pytest.raises(ValueError):
            multiply(sparse, np.ones((39, 2)))


@pytest.mark.parametrize("shape", [(200, 60), (60, 200)])
@pytest.mark.parametrize("values", [np.geomspace(100, 0.5, 60), np.r_[30, 2, 1, np.zeros(57)], np.zeros(60)])
def test_singular_vectors_are_found_however_unequal_their_values(shape, values):
    left, right = (np.linalg.qr(RNG.normal(size=(n, 60)))[0] for n in shape)
    found, vectors = singular_vectors(csr_array((left * values) @ right.T, dtype=np.float32), 20, 0)
    assert found == pytest.approx(values[:20], rel=0.02)
    assert np.abs((vectors * right[:, :20]).sum(axis=0)) == pytest.approx(1.0 * (values[:20] > 0), abs=0.02)
