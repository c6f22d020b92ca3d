program shallow_water
  use waves
  implicit none
  real(dp), allocatable :: height(:, :), u(:, :), v(:, :)
  real(dp) :: checksum
  character(16) :: argument
  integer :: n, i, j

  n = 40
  if (command_argument_count() > 0) then
    call get_command_argument(1, argument)
    read (argument, *) n
  end if
  allocate (height(n, n), u(n, n), v(n, n), source=0.0_dp)
  do j = 1, n
    do i = 1, n
      height(i, j) = 0.01_dp * mod(3 * i + 5 * j, 19)
    end do
  end do

  !$omp target data map(tofrom: height) map(to: u, v)
  call accelerate(n, height, u, v)
  call flow(n, height, u, v)
  !$omp end target data

  checksum = 0
  do j = 1, n
    do i = 1, n
      checksum = checksum + height(i, j) * (mod(i + 3 * j, 7) + 1)
    end do
  end do
  print '(a, es20.12)', 'checksum', checksum
end program
