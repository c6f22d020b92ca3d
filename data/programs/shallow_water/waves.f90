module waves
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: gravity = 9.81_dp, depth = 2.0_dp, ratio = 0.05_dp
contains
  subroutine accelerate(n, height, u, v)
    integer, intent(in) :: n
    real(dp), intent(in) :: height(n, n)
    real(dp), intent(inout) :: u(n, n), v(n, n)
    integer :: i, j

    !$omp target teams distribute parallel do simd collapse(2)
    do j = 1, n - 1
      do i = 1, n - 1
        u(i, j) = u(i, j) - gravity * ratio * (height(i + 1, j) - height(i, j))
        v(i, j) = v(i, j) - gravity * ratio * (height(i, j + 1) - height(i, j))
      end do
    end do
  end subroutine

  subroutine flow(n, height, u, v)
    integer, intent(in) :: n
    real(dp), intent(inout) :: height(n, n)
    real(dp), intent(in) :: u(n, n), v(n, n)
    integer :: i, j

    !$omp target teams distribute parallel do simd collapse(2)
    do j = 2, n
      do i = 2, n
        height(i, j) = height(i, j) - depth * ratio * (u(i, j) - u(i - 1, j) + v(i, j) - v(i, j - 1))
      end do
    end do
  end subroutine
end module
